/** Stepping through a slide's open findings, most confident first, and what an answer about one stores. */
import type { Finding, Prediction } from "../shared/apiTypes";
import { capitalised, counted } from "../shared/dom";
import type { Classes } from "../shared/drawing/classes";
import type { Messages } from "../shared/drawing/messages";
import type { Shapes } from "../shared/drawing/shapes";
import type { FindingSet } from "./findingSet";
import { type Mark, MarkTable } from "./markTable";
import { isSought, onlyMaps } from "./shownClasses";

const OUTLINES_AHEAD = 100;

/** The findings that are shown. */
export interface OpenFindings {
  set: Pick<FindingSet, "catchUp" | "outlineOf" | "fetchOutlines"> | null;
  /** Most confident first, without those of hidden classes. */
  marks: MarkTable;
  /** How many findings belong to hidden classes. */
  hiddenCount: number;
  passesThreshold(score: number): boolean;
  /** False if the mark alone shows that the finding is decided or below the threshold. */
  mayBeOpen(mark: Mark): boolean;
  isOpen(finding: Finding): boolean;
  isDecided(finding: Finding): boolean;
}

export interface Card {
  text: string;
  /** False once the finding has been settled behind her back. */
  takesAnswer: boolean;
}

export class FindingWalk {
  focused: Finding | null = null;
  onChange: () => void = () => {};
  /** Called when a step has led to a finding, which then has to come into view. */
  onArrive: (finding: Finding) => void = () => {};
  /** Called with the new shape, after an answer about a finding that she had clicked. */
  onSettled: (shapeId: string) => void = () => {};
  private prediction: Prediction | null = null;
  private ranked = new MarkTable();
  private rankedFrom = this.ranked;
  private position = -1;
  private stepping = false;
  /** Counts changes of the focus, so that a step which she has overtaken changes nothing when it ends. */
  private moves = 0;

  constructor(
    private readonly findings: OpenFindings,
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly messages: Messages,
  ) {}

  get card(): Card | null {
    const finding = this.focused;
    if (!finding) return null;
    if (this.findings.isDecided(finding)) return { text: "This one has just been settled.", takesAnswer: false };
    const name = this.classes.get(finding.class_id)?.name;
    if (!name) return { text: "This finding's class has been deleted.", takesAnswer: false };
    const what = finding.faint ? `Faint spot of ${name}` : capitalised(name);
    const count = `${(this.position + 1).toLocaleString("en")} of ${this.ranked.length.toLocaleString("en")}`;
    const place = this.isAtPosition ? ` (${count})` : "";
    return { text: `${what}? Confidence ${Math.round(100 * finding.score)}%${place}`, takesAnswer: true };
  }

  show(prediction: Prediction | null): void {
    if (prediction?.id !== this.prediction?.id) {
      this.focus(null); // the next key was meant for the old version's finding
      this.ranked = new MarkTable();
      this.rankedFrom = this.ranked;
      this.position = -1;
    }
    this.prediction = prediction;
  }

  focus(finding: Finding | null): void {
    this.moves++;
    this.focused = finding;
    this.onChange();
  }

  /** Turns to the finding that she has clicked. Its outline may be on its way, and no key answers until it is there. */
  async pick(clicked: Promise<Finding | undefined>): Promise<void> {
    this.focus(null);
    const { moves } = this;
    try {
      const finding = await clicked;
      if (finding && moves === this.moves) this.focus(finding);
    } catch (error) {
      this.messages.toast((error as Error).message);
    }
  }

  async step(direction: 1 | -1): Promise<void> {
    if (!this.prediction) this.messages.toast("This slide has no overlay yet.");
    if (this.stepping || !this.prediction) return;
    this.stepping = true;
    try {
      await this.stepOnce(direction);
    } catch (error) {
      this.messages.toast((error as Error).message);
    } finally {
      this.stepping = false;
    }
  }

  /** Stores the class that the card names. */
  async accept(): Promise<void> {
    if (this.focused) await this.decide(this.focused.class_id);
  }

  /** Stores the finding as a shape of its true class; null says only that it is none of the things sought. */
  async decide(classId: number | null): Promise<void> {
    const { focused, prediction, card } = this;
    if (!focused || !prediction || !card) return;
    if (!card.takesAnswer) {
      this.messages.toast("Your answer was not stored. To change a settled finding, click its shape.");
      return;
    }
    const wasStepping = this.isAtPosition;
    this.focus(null);
    const shapeId = this.shapes.create({
      kind: focused.geometry.type === "Point" ? "point" : "outline",
      class_id: classId,
      geometry: focused.geometry,
      origin: isSought(this.classes.get(classId), prediction) ? "accepted" : "rejected",
      model_version: prediction.version,
    });
    if (wasStepping) await this.step(1);
    else this.onSettled(shapeId);
  }

  private get isAtPosition(): boolean {
    return this.position >= 0 && this.focused?.id === this.ranked.id(this.position);
  }

  private async stepOnce(direction: 1 | -1): Promise<void> {
    const { moves } = this;
    const { set } = this.findings;
    await set?.catchUp();
    if (!set || moves !== this.moves) return;
    this.rank(this.findings.marks);
    const from = this.position;
    const wasShown = this.isAtPosition;
    // The finding at which she stopped is still unanswered, so it comes first when she goes on.
    const start = wasShown ? from + direction : Math.max(from, 0);
    const ahead = await this.firstOpen(set, start, direction);
    const place = ahead ?? (await this.firstOpen(set, 0, 1));
    if (moves !== this.moves) return;
    this.position = place ?? -1;
    this.focus(place === undefined ? null : (set.outlineOf(this.ranked.at(place)) ?? null));
    if (!this.focused) {
      this.messages.toast(this.whyNoneIsLeft());
      return;
    }
    this.onArrive(this.focused);
    if (ahead === undefined) this.messages.toast(whyNotFurther(direction, wasShown && place === from));
  }

  private async firstOpen(
    set: NonNullable<OpenFindings["set"]>,
    start: number,
    by: 1 | -1,
  ): Promise<number | undefined> {
    const { ranked } = this;
    for (let place = start; place >= 0 && place < ranked.length; place += by) {
      const mark = ranked.at(place);
      if (!this.findings.mayBeOpen(mark)) continue;
      if (!set.outlineOf(mark)) {
        const ahead = Array.from({ length: OUTLINES_AHEAD }, (_, step) => place + by * step);
        await set.fetchOutlines(ahead.filter((row) => row >= 0 && row < ranked.length).map((row) => ranked.at(row)));
        if (ranked !== this.ranked) return undefined;
      }
      const finding = set.outlineOf(mark);
      if (finding && this.findings.isOpen(finding)) return place;
    }
    return undefined;
  }

  private whyNoneIsLeft(): string {
    if (!this.prediction?.call) return "No more findings so far. The slide is still being predicted.";
    const { ranked, findings } = this;
    if (findings.hiddenCount)
      return `No more findings are shown. The legend hides ${counted(findings.hiddenCount, "finding")}.`;
    if (onlyMaps(this.prediction)) return "This model maps tissue, so it has no single findings.";
    if (!ranked.length) return "The model found nothing on this slide.";
    const hidden = ranked.rowsWhere((row) => !findings.passesThreshold(ranked.score(row))).length;
    if (hidden) return `No more findings of this confidence. The slider hides ${counted(hidden, "finding")}.`;
    return "No more findings to settle on this slide.";
  }

  /** When regions have arrived or classes been hidden, the findings already visited stay in front, in their order. */
  private rank(marks: MarkTable): void {
    if (marks === this.rankedFrom) return;
    const visitOf = new Map<number, number>();
    for (let place = 0; place <= this.position; place++) visitOf.set(this.ranked.id(place), place);
    const visit = (row: number) => visitOf.get(marks.id(row)) ?? -1;
    const visited = marks.rowsWhere((row) => visit(row) >= 0).sort((a, b) => visit(a) - visit(b));
    const rows = new Uint32Array(marks.length);
    rows.set(visited);
    rows.set(
      marks.rowsWhere((row) => visit(row) < 0),
      visited.length,
    );
    this.ranked = marks.select(rows);
    this.rankedFrom = marks;
    this.position = visited.length - 1;
  }
}

function whyNotFurther(direction: 1 | -1, stayed: boolean): string {
  if (direction < 0) return "No open finding comes before this one. Undo takes back your last answer.";
  return stayed ? "This is the only finding that is still open." : "Back at the first finding that is still open.";
}
