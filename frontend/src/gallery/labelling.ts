/** The user's labels in the gallery: those that wait, those that can be undone, and what the server made of them. */
import type { GalleryLabelResult } from "../shared/apiTypes";
import { counted } from "../shared/dom";
import type { Edit, Outbox } from "../shared/outbox";
import { type SavingStatus, savingStatus } from "../shared/savingStatus";
import { type Choice, titleOf } from "./choices";
import { type ItemStore, inBatches, type StoredLabels } from "./itemStore";
import { describeRefusal, describeUnsaved, keysOf } from "./unsavedLabels";

export interface LabelState extends StoredLabels {
  /** The user's answer that the server does not have yet. An empty one withdraws hers. */
  waiting?: string;
  /** Her last answer was not stored. */
  unsaved: boolean;
  gone: boolean;
}

interface Change {
  key: string;
  before: string;
  after: string;
}

export class Labelling {
  onChange: () => void = () => {};
  /** Called after the server has answered a label. */
  onSaved: () => void = () => {};
  /** Why labels were not stored. They stay until they are dismissed, whatever is saved later. */
  problems: string[] = [];
  /** About the last answer, if it did not do all that it seemed to. */
  remark = "";
  private waiting = new Map<string, string>();
  private readonly unsaved = new Set<string>();
  private undoable: Change[][] = [];

  constructor(
    private readonly url: string,
    private readonly choices: Choice[],
    private readonly items: ItemStore,
    private readonly outbox: Outbox,
  ) {
    outbox.onChange = () => this.readOutbox();
    outbox.onSaved = (edit, answer) => this.receive(edit, answer as GalleryLabelResult);
    outbox.onRefused = (edit, error) => {
      this.report(keysOf(edit), [describeRefusal(edit, error)]);
      outbox.skip(edit);
    };
  }

  state(key: string): LabelState {
    const progress = { waiting: this.waiting.get(key), unsaved: this.unsaved.has(key), gone: this.items.isGone(key) };
    return { ...this.items.stored(key), ...progress };
  }

  /** Gives the items this answer. An empty one withdraws the user's. */
  label(keys: string[], answer: string, remark = ""): void {
    this.change(new Map(keys.map((key) => [key, answer])), remark);
  }

  /** Gives each item the model's guess, and returns those that got one. A guess that is not shown yet is not taken. */
  confirm(keys: string[]): string[] {
    const answers = new Map<string, string>();
    for (const key of keys) {
      const guess = this.items.get(key)?.guess;
      if (guess) answers.set(key, guess);
    }
    this.change(answers);
    const leftOut = keys.length - answers.size;
    if (leftOut) this.remark = `${counted(leftOut, "picture")} showed no answer of the model, and so got no label.`;
    this.onChange();
    return [...answers.keys()];
  }

  /** Takes back the last answer where it still stands, and returns the keys of its items. */
  undo(): string[] {
    const changes = this.undoable.pop() ?? [];
    const standing = changes.filter(({ key, after }) => this.mine(key) === this.asOpinion(after));
    this.remark = standing.length < changes.length ? "Undo has left alone what you have labelled elsewhere." : "";
    this.send(new Map(standing.map(({ key, before }) => [key, before])));
    return changes.map(({ key }) => key);
  }

  /** Marks the items as not saved, until they get another answer. */
  report(keys: string[], problems: string[]): void {
    for (const key of keys) this.unsaved.add(key);
    this.problems.push(...problems);
  }

  forgetUnsaved(keys: Iterable<string>): void {
    for (const key of keys) this.unsaved.delete(key);
  }

  forgetUndo(): void {
    this.undoable = [];
  }

  dismissProblems(): void {
    this.problems = [];
    this.onChange();
  }

  status(): SavingStatus {
    return savingStatus(this.outbox, this.problems.length ? "Not all saved" : "");
  }

  /** The user's opinion, as her page shows it. */
  private mine(key: string): string {
    return this.asOpinion(this.waiting.get(key) ?? this.items.stored(key).mine);
  }

  /** A provisional class leaves the class open, so the server keeps no opinion of it. */
  private asOpinion(answer: string): string {
    return this.choiceFor(answer)?.provisional ? "" : answer;
  }

  private choiceFor(answer: string): Choice | undefined {
    return this.choices.find((choice) => choice.name === answer);
  }

  private change(answers: Map<string, string>, remark = ""): void {
    const changes = [...answers].map(([key, after]) => {
      const { waiting, mine, provisional } = this.state(key);
      return { key, before: waiting ?? (mine || provisional), after };
    });
    if (changes.length) this.undoable.push(changes);
    this.remark = remark;
    this.send(answers);
  }

  private send(answers: Map<string, string>): void {
    this.forgetUnsaved(answers.keys());
    for (const answer of new Set(answers.values())) {
      const keys = [...answers.keys()].filter((key) => answers.get(key) === answer);
      for (const batch of inBatches(keys)) {
        const replaces = Object.fromEntries(batch.map((key) => [key, this.mine(key)]));
        this.outbox.add(null, this.url, { keys: batch, answer, class_id: this.choiceFor(answer)?.class_id, replaces });
      }
    }
    this.onChange();
  }

  private readOutbox(): void {
    this.waiting = new Map();
    for (const edit of this.outbox.waitingFor(this.url)) {
      for (const key of keysOf(edit)) this.waiting.set(key, edit.body.answer as string);
    }
    this.onChange();
  }

  private receive(edit: Edit, result: GalleryLabelResult): void {
    this.items.receiveSaved(keysOf(edit), result.items);
    const unsaved = [...result.gone, ...result.superseded, ...Object.keys(result.refused)];
    this.report(unsaved, describeUnsaved(result));
    const stored = result.items.filter(({ key }) => !unsaved.includes(key));
    const undecided = stored.filter((item) => !this.decides(edit.body.answer as string, item));
    if (undecided.length) this.remark = this.describeUndecided(edit.body.answer as string, undecided);
    this.onSaved();
  }

  private decides(answer: string, { label, mine }: StoredLabels): boolean {
    return label === (this.asOpinion(answer) && mine);
  }

  private describeUndecided(answer: string, items: StoredLabels[]): string {
    const [{ label = "", others = [] } = {}] = items;
    const opinions = others.length ? ` (${others.join(", ")})` : "";
    let outcome = `${titleOf(label)} stays${opinions}`;
    if (label === "disputed") outcome = `the experts are split${opinions}`;
    if (items.length > 1) outcome = `${counted(items.length, "picture")} show what others have said`;
    if (!answer) return `You have no label there now, but ${outcome}.`;
    if (!this.asOpinion(answer)) return `${titleOf(answer)} leaves the class open, so ${outcome}.`;
    return `${titleOf(answer)} is saved as your opinion, but ${outcome}.`;
  }
}
