/** The findings of the review page: what each tile says, and what an answer or an undo does to them. */
import type { ReviewAnswer, ReviewItem } from "../shared/apiTypes";
import { counted } from "../shared/dom";
import { type Receipt, type ReviewQueue, whyWaiting } from "../shared/reviewQueue";

const BATCH_SIZE = 42;

export class ReviewBoard {
  /** As the server last described them, in the order of the tiles. */
  items = new Map<number, ReviewItem>();
  onChange: () => void = () => {};
  /** Called when the server has stored or refused an answer. */
  onReceipt: () => void = () => {};
  private refusal = "";
  private undoable: number[][] = [];
  /** So that undoing a refused answer does not take back the one from another tab that it met. */
  private readonly storedHere = new Set<number>();
  /** Goes up with whatever makes an earlier look at the items out of date. */
  private epoch = 0;

  constructor(private readonly queue: ReviewQueue) {
    queue.onReceipt = (receipt) => this.receive(receipt);
    queue.outbox.onChange = () => this.onChange();
  }

  get openIds(): number[] {
    return [...this.items.keys()].filter((id) => this.isOpen(id));
  }

  /** A refusal stays until her next answer, so that a success that follows it cannot hide it. */
  get problem(): string {
    const { edits, connection } = this.queue.outbox;
    const waiting = edits.length && connection !== "online" ? whyWaiting(this.queue) : "";
    return `${this.refusal} ${waiting}`.trim();
  }

  /** What the server has stored for the finding. An answer that it has not confirmed is never shown as stored. */
  status(id: number): string {
    if (this.queue.isWaiting(id)) return this.queue.outbox.connection === "online" ? "Saving" : "Not saved yet";
    return this.items.get(id)?.outcome ?? "";
  }

  /** Replaces the findings by the next ones. Merely looking at them keeps no colleague from working. */
  async load(): Promise<void> {
    await this.queue.outbox.flush();
    if (this.queue.outbox.edits.length) throw new Error(whyWaiting(this.queue));
    const { spots } = await this.queue.take({ count: BATCH_SIZE, gallery: true, share: true });
    this.epoch++;
    this.items = new Map(spots.map((item) => [item.id, item]));
    this.undoable = [];
  }

  /** Catches up with what she has done in other tabs, and with her colleagues. */
  async refresh(): Promise<void> {
    const ids = [...this.items.keys()];
    if (!ids.length) return;
    const epoch = ++this.epoch;
    const items = await this.queue.look(ids);
    if (epoch !== this.epoch) return;
    const before = JSON.stringify([...this.items]);
    this.update(ids, items);
    if (JSON.stringify([...this.items]) !== before) this.onChange();
  }

  async answer(ids: number[], reply: ReviewAnswer): Promise<void> {
    const open = ids.filter((id) => this.isOpen(id));
    const settled = ids.length - open.length;
    this.refusal = settled ? `Your answer was not stored for ${counted(settled, "finding")} settled before.` : "";
    if (!open.length) return this.onChange();
    this.undoable.push(open);
    await this.queue.answer(this.itemsOf(open), reply);
  }

  /** Takes back her last answer, and returns the ids of its findings. One that is not confirmed yet has to stay. */
  async undo(): Promise<number[]> {
    const ids = this.undoable.pop() ?? [];
    await this.queue.outbox.flush();
    if (ids.some((id) => this.queue.isWaiting(id))) {
      this.undoable.push(ids);
      this.refusal = "Your last answer can be taken back once it is saved.";
      this.onChange();
      return [];
    }
    const answered = this.itemsOf(ids).filter((item) => this.storedHere.has(item.id) && item.state === "answered");
    this.refusal = "";
    if (answered.length) await this.queue.answer(answered, { answer: "undo" });
    return ids;
  }

  private isOpen(id: number): boolean {
    return this.items.get(id)?.state === "open" && !this.queue.isWaiting(id);
  }

  private itemsOf(ids: number[]): ReviewItem[] {
    return ids.flatMap((id) => this.items.get(id) ?? []);
  }

  private receive({ stored, refused, items, problem }: Receipt): void {
    this.epoch++;
    this.update(problem ? items.map((item) => item.id) : [...stored, ...refused], items);
    for (const id of stored) this.storedHere.add(id);
    for (const id of refused) this.storedHere.delete(id);
    if (problem) this.refusal = `Your answer was not stored. ${problem}`;
    else if (refused.length) this.refusal = changedMeanwhile(refused.length);
    this.onChange();
    this.onReceipt();
  }

  /** Of the findings with these ids, those that are not among `present` have left the queue. */
  private update(ids: number[], present: ReviewItem[]): void {
    for (const item of this.itemsOf(ids)) {
      const gone = { ...item, state: "settled" as const, outcome: "Left the queue", outcome_class_id: null };
      const now = present.find(({ id }) => id === item.id) ?? gone;
      // A settled finding has no proposals, but its tile keeps its caption.
      this.items.set(item.id, now.state === "open" ? now : { ...now, proposals: item.proposals });
    }
  }
}

function changedMeanwhile(count: number): string {
  return `Your answer was not stored for ${counted(count, "finding")} that had changed meanwhile.`;
}
