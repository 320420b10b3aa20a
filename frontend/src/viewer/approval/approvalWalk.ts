/** Stepping through what trainees have handed in on this slide, and what a decision about it sends. */
import { ApiError } from "../../shared/api";
import type { Decided, Decision, Shape } from "../../shared/apiTypes";
import { capitalised } from "../../shared/dom";
import type { Shapes } from "../../shared/drawing/shapes";
import type { OwnLabel } from "../ownLabel";
import { describeWork, isLabel, isShape, WaitingWork, type Work } from "./waitingWork";

const MOST_IN_A_REQUEST = 500;
/** A key that is pressed sooner than this after another person's change was meant for the shape as it was. */
export const TIME_TO_SEE_MS = 1000;
const OUTCOMES = { approve: "Approved", return: "Returned", delete: "Deleted", reopen: "Waiting again:" };

export interface Verdict {
  decision: Decision["decision"];
  remark?: string;
  /** Corrects a label. */
  answer?: string;
}

export interface ApprovalPlace {
  shapes: Shapes;
  ownLabel: Pick<OwnLabel, "labels" | "overrule">;
  /** The reviewer's name. */
  name: string;
  send(decision: Decision): Promise<Decided>;
  /** Finishes what she is drawing, and sends the outbox. */
  saveEdits(): Promise<unknown>;
  isInView(shape: Shape): boolean;
}

/** What undo takes back. The work is as the step left it, and `moves` counts her edits until then. */
interface Step {
  work: Work[];
  isSkip: boolean;
  moves: number;
}

export class ApprovalWalk {
  isOpen = false;
  isBusy = false;
  /** What became of her last decision. */
  note = "";
  readonly waiting: WaitingWork;
  onChange: () => void = () => {};
  /** Called when other work is in question, or none. */
  onTurn: () => void = () => {};
  /** Called when the work in question has to come into view. */
  onArrive: () => void = () => {};
  private currentIds: Work["id"][] = [];
  private readonly skippedIds = new Set<Work["id"]>();
  private readonly steps: Step[] = [];
  private seenVersions = new Map<string, number>();
  private changedAt = -Infinity;

  constructor(private readonly place: ApprovalPlace) {
    this.waiting = new WaitingWork(place.shapes, place.ownLabel);
    place.shapes.onChange((ids) => this.watch(ids));
  }

  /** What the card asks about: one shape or label, or the shapes that she has selected. */
  get current(): Work[] {
    return this.currentIds.flatMap((id) => this.waiting.get(id) ?? []);
  }

  get isAtEnd(): boolean {
    return !this.currentIds.length;
  }

  /** What waits and has not been skipped. */
  get remaining(): Work[] {
    return this.waiting.all.filter(({ id }) => !this.skippedIds.has(id));
  }

  get canUndo(): boolean {
    return this.steps.length > 0;
  }

  /** Whether the last thing that she did was a decision, and no edit. */
  get hasJustDecided(): boolean {
    const step = this.steps.at(-1);
    return step !== undefined && !step.isSkip && step.moves === this.place.shapes.moves;
  }

  /** Starts with the selected shapes, if any of them is unapproved. What she has skipped comes again. */
  open(selected: Shape[] = []): void {
    this.isOpen = true;
    this.note = "";
    this.skippedIds.clear();
    const wanted = selected.filter(({ id }) => this.waiting.get(id));
    this.ask(wanted.length ? wanted : this.remaining.slice(0, 1));
    this.onArrive();
  }

  close(): void {
    this.isOpen = false;
    this.ask([]);
  }

  /** She has selected these shapes. If any of them is unapproved, the card is about those. */
  turnTo(shapes: Shape[]): void {
    const wanted = shapes.filter(({ id }) => this.waiting.get(id));
    const isSame = wanted.length === this.currentIds.length && wanted.every(({ id }) => this.seenVersions.has(id));
    if (!this.isOpen || this.isBusy || !wanted.length || isSame) return;
    this.note = "";
    this.ask(wanted);
  }

  skip(): void {
    if (this.isBusy) return;
    const work = this.current;
    for (const { id } of work) this.skippedIds.add(id);
    if (work.length) this.steps.push({ work, isSkip: true, moves: this.place.shapes.moves });
    this.note = "";
    this.advance();
  }

  /** Decides what the card asks about, if she can see it. */
  async decide(verdict: Verdict): Promise<void> {
    const { current } = this;
    if (this.isBusy || !current.length) return;
    if (performance.now() - this.changedAt < TIME_TO_SEE_MS) return;
    const shapes = current.filter(isShape);
    if (shapes.length && !shapes.some((shape) => this.place.isInView(shape))) {
      this.note = "Nothing was decided, because you could not see it. Here it is.";
      this.onArrive();
      this.onChange();
      return;
    }
    await this.decideAll(current, verdict);
  }

  /** `seen` is the work as it was shown or counted to her. */
  async decideAll(seen: Work[], verdict: Verdict): Promise<void> {
    await this.whileBusy(async () => {
      await this.place.saveEdits();
      if (seen.some((work) => isShape(work) && this.place.shapes.isWaiting(work.id))) {
        this.note = "Nothing was decided, because your correction is not saved yet.";
        return;
      }
      const step: Step = { work: [], isSkip: false, moves: this.place.shapes.moves };
      try {
        await this.send(
          seen.map((work) => this.withHerEdits(work)),
          verdict,
          step.work,
        );
      } finally {
        if (step.work.length) {
          this.steps.push(step);
          this.advance();
        }
      }
    });
  }

  async undo(): Promise<void> {
    const step = this.steps.at(-1);
    if (!step) return;
    await this.whileBusy(async () => {
      const back = step.isSkip ? step.work : [];
      this.note = "";
      // A fully annotated region has to wait again before the shapes in it can.
      if (!step.isSkip) await this.send(step.work.toReversed(), { decision: "reopen" }, back);
      this.steps.pop();
      for (const { id } of back) this.skippedIds.delete(id);
      const first = this.waiting.get(back.at(-1)?.id ?? "");
      if (!first || !this.isOpen) return;
      this.ask([first]);
      this.onArrive();
    });
  }

  private async whileBusy(action: () => Promise<void>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    this.onChange();
    try {
      await action();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.note = error.message;
    } finally {
      this.isBusy = false;
      this.onChange();
    }
  }

  /** Her own corrections have made later versions, which she has seen too. Anybody else's she has not. */
  private withHerEdits(work: Work): Work {
    const stored = isShape(work) ? this.place.shapes.stored(work.id) : undefined;
    return stored?.editor === this.place.name ? stored : work;
  }

  /** Adds to `done` what the server has stored, so that this is known even if a later request fails. */
  private async send(work: Work[], { decision, remark, answer }: Verdict, done: Work[]): Promise<void> {
    const { shapes, ownLabel } = this.place;
    const refusals: Decided["refused"] = [];
    for (let start = 0; start < work.length; start += MOST_IN_A_REQUEST) {
      const part = work.slice(start, start + MOST_IN_A_REQUEST);
      const seenShapes = part.filter(isShape).map(({ id, version }) => ({ id, version }));
      const seenLabels = part.filter(isLabel).map(({ id }) => ({ id, answer }));
      const decided = await this.place.send({ decision, remark, shapes: seenShapes, labels: seenLabels });
      const labels = part.filter(isLabel).filter(({ id }) => decided.labels.includes(id));
      const others = ownLabel.labels.filter(({ id }) => !decided.labels.includes(id));
      if (labels.length) ownLabel.overrule(decision === "reopen" ? [...others, ...labels] : others);
      shapes.receiveDecided(decided.shapes);
      done.push(...decided.shapes, ...labels);
      refusals.push(...decided.refused);
    }
    const outcome = answer ? `Corrected the label to ${answer}.` : `${OUTCOMES[decision]} ${describeWork(done)}.`;
    const refusedIds = new Set(refusals.map(({ id }) => id));
    const refused = work.filter(({ id }) => refusedIds.has(String(id)));
    const why = refusals[0] ? `${capitalised(describeWork(refused))} stayed as before. ${refusals[0].detail}` : "";
    this.note = `${done.length ? outcome : ""} ${why}`.trim();
  }

  private advance(): void {
    if (!this.isOpen) return;
    this.ask(this.remaining.slice(0, 1));
    this.onArrive();
  }

  private ask(work: Work[]): void {
    this.currentIds = work.map(({ id }) => id);
    this.seenVersions = new Map(work.filter(isShape).map(({ id, version }) => [id, version]));
    this.changedAt = -Infinity;
    this.onTurn();
    this.onChange();
  }

  private watch(ids: string[]): void {
    for (const id of ids) {
      const seen = this.seenVersions.get(id);
      const shape = this.place.shapes.all.get(id);
      if (seen === undefined || !shape || shape.version === seen) continue;
      this.seenVersions.set(id, shape.version);
      if (shape.editor === this.place.name) continue;
      this.changedAt = performance.now();
      this.note = this.waiting.get(id) ? `${shape.editor} has just changed it. Look at it again.` : "";
    }
    this.onChange();
  }
}
