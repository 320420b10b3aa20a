/** Working through the review queue: which item is shown, what an answer does, and where it leads. */
import type { ReviewAnswer, ReviewItem } from "../../shared/apiTypes";
import {
  addressOf,
  describeEarlierRefusal,
  type Receipt,
  type ReviewQueue,
  whyEmpty,
  whyWaiting,
} from "../../shared/reviewQueue";

const LEFT_THE_QUEUE = "This spot has left the queue.";

/** In such a square the proposals are all that the model sees, so to have none is a proposal too. */
export function isAboutAllClasses(item: ReviewItem | null): boolean {
  return item?.kind === "tissue" || item?.kind === "cells";
}

/** What a session needs of the page around it. */
export interface QueuePage {
  slideId: number;
  /** False if some of the user's edits could not be saved. */
  saveEdits(): Promise<boolean>;
  /** The proposals on the screen, which lack those that she has only just corrected. */
  shownProposals(item: ReviewItem): ReviewItem["proposals"];
  isInView(item: ReviewItem): boolean;
  bringIntoView(item: ReviewItem): void;
  goTo(address: string): void;
  /** A passing hint. */
  hint(text: string): void;
  /** A message that stays. */
  warn(text: string): void;
}

export class QueueSession {
  /** Whether the user is in the queue. Outside it, none of its keys but Q does anything. */
  active = false;
  item: ReviewItem | null = null;
  /** The item that she answered before this one. */
  lastId: number | null = null;
  onChange: () => void = () => {};
  private message = "";
  private busy = false;
  private leaving = false;
  private receipt: Receipt | null = null;
  /** Goes up with whatever makes an earlier look at the item out of date. */
  private epoch = 0;

  constructor(
    private readonly queue: ReviewQueue,
    private readonly page: QueuePage,
  ) {
    queue.onReceipt = (receipt) => this.receive(receipt);
    queue.outbox.onChange = () => this.onChange();
  }

  /** The item, if it waits for her answer. */
  get question(): ReviewItem | null {
    return this.item?.state === "open" && !this.queue.isWaiting(this.item.id) ? this.item : null;
  }

  /** What she must know beside the item: a refusal, a failure, or an answer that is still on its way. */
  get note(): string {
    if (!this.item || !this.queue.isWaiting(this.item.id)) return this.message;
    return this.queue.outbox.connection === "online" ? "" : whyWaiting(this.queue);
  }

  /** The item whose answer U takes back. */
  get undoableId(): number | null {
    if (!this.active || (this.item && this.queue.isWaiting(this.item.id))) return null;
    return this.item?.state === "answered" ? this.item.id : this.lastId;
  }

  /** Shows the item of the page's address as it stands. It never moves on, or Back would bounce forward. */
  async open(id: number | null, lastId: number | null): Promise<void> {
    this.leaving = false;
    await this.run(async () => {
      await this.queue.resume();
      if (!id) return;
      this.active = true;
      this.lastId = lastId;
      const [item] = await this.queue.look([id]);
      if (item?.slide === this.page.slideId) this.show(item);
      else this.close(LEFT_THE_QUEUE);
    });
  }

  async next(): Promise<void> {
    await this.run(async () => {
      this.active = true;
      await this.saveEdits();
      await this.showNext();
    });
  }

  leave(): void {
    this.active = false;
    this.lastId = null;
    this.close("");
    this.onChange();
  }

  async answer(reply: ReviewAnswer): Promise<void> {
    const item = this.question;
    if (this.busy || this.leaving) return;
    if (!item) {
      if (this.item) this.page.hint(this.note || "This spot takes no answer now. Q goes to the next one.");
      return;
    }
    if (!this.takes(item, reply)) return;
    const shown = this.page.shownProposals(item);
    await this.run(async () => {
      await this.saveEdits();
      const seen = await this.afterOwnCorrections(item, shown);
      if (!(await this.send(seen, reply)) || !this.active) return;
      this.lastId = item.id;
      await this.showNext();
    });
  }

  async undo(): Promise<void> {
    const id = this.undoableId;
    if (!id) {
      if (this.active) this.page.hint(this.note || "There is no answer to take back.");
      return;
    }
    await this.run(async () => {
      await this.saveEdits();
      const [item] = await this.queue.look([id]);
      if (!item) throw new Error("That spot has left the queue, so its answer stays.");
      const receipt = await this.send(item, { answer: "undo" });
      if (this.queue.isWaiting(id)) throw new Error(whyWaiting(this.queue));
      if (!receipt?.items[0] || !this.active) return;
      this.show(receipt.items[0]);
    });
  }

  /** Asks what is open now, after a shape has changed. If that fails, the server refuses an answer that is stale. */
  async refresh(): Promise<void> {
    const { item } = this;
    if (!item || this.busy) return;
    const epoch = ++this.epoch;
    const found = await this.queue.look([item.id]).catch(() => null);
    if (!found || epoch !== this.epoch) return;
    if (found[0]) this.item = found[0];
    else this.close(LEFT_THE_QUEUE);
    this.onChange();
  }

  private takes(item: ReviewItem, { answer }: ReviewAnswer): boolean {
    if (answer === "drawn" && (item.kind === "finding" || item.kind === "slide")) return false;
    if (answer === "accept" && !item.proposals.length && !isAboutAllClasses(item)) {
      this.page.hint("The model proposes nothing here to accept. Outline what is missing, then press Enter.");
      return false;
    }
    if (this.page.isInView(item)) return true;
    this.page.bringIntoView(item);
    this.page.hint("This is the spot in question.");
    return false;
  }

  /** She need not wait for her corrections to come back from the server, if the rest is just what she saw. */
  private async afterOwnCorrections(item: ReviewItem, shown: ReviewItem["proposals"]): Promise<ReviewItem> {
    if (shown.length === item.proposals.length) return item;
    const [present] = await this.queue.look([item.id]);
    if (!present || contextOf(present) !== contextOf(item)) return item;
    return JSON.stringify(present.proposals) === JSON.stringify(shown) ? present : item;
  }

  /** Marking the square as reviewed before its outlines are saved would make them background. */
  private async saveEdits(): Promise<void> {
    if (!(await this.page.saveEdits())) throw new Error("Your last edits are not saved yet. Try again when they are.");
  }

  /** The receipt, if the answer was stored at once. After a wait she may be doing something else, and stays there. */
  private async send(item: ReviewItem, reply: ReviewAnswer): Promise<Receipt | null> {
    await this.queue.answer([item], reply);
    const { receipt } = this;
    this.receipt = null;
    return receipt?.stored.includes(item.id) && !this.queue.isWaiting(item.id) ? receipt : null;
  }

  private receive(receipt: Receipt): void {
    this.receipt = receipt;
    this.epoch++;
    const id = this.item?.id ?? 0;
    const present = receipt.items.find((item) => item.id === id);
    if (present) this.item = present;
    if (receipt.refused.includes(id)) {
      if (!present && !receipt.problem) this.item = null;
      this.message = `Your answer was not stored. ${receipt.problem ?? whyRefused(present)}`;
    } else if (receipt.refused.length) {
      this.page.warn(describeEarlierRefusal(receipt));
    } else if (receipt.answer === "undo") {
      if (receipt.stored.includes(this.lastId ?? 0)) this.lastId = null;
      this.message = present ? "" : "Your last answer is taken back.";
    } else {
      this.message = "";
    }
    this.onChange();
  }

  private async showNext(): Promise<void> {
    await this.queue.outbox.flush();
    if (this.queue.outbox.edits.length) throw new Error(whyWaiting(this.queue));
    const taken = await this.queue.take();
    if (!this.active) return;
    if (taken.spots[0]) this.show(taken.spots[0]);
    else this.close(whyEmpty(taken));
  }

  private show(item: ReviewItem): void {
    if (item.slide !== this.page.slideId) {
      this.leaving = true;
      this.page.goTo(addressOf(item, this.lastId));
      return;
    }
    this.item = item;
    this.message = "";
    this.page.bringIntoView(item);
  }

  private close(message: string): void {
    this.epoch++;
    this.item = null;
    this.message = message;
  }

  /** One thing at a time, and nothing once the next slide is loading: those keys were not meant for this page. */
  private async run(work: () => Promise<void>): Promise<void> {
    if (this.busy || this.leaving) return;
    this.busy = true;
    this.epoch++;
    this.message = "";
    try {
      await work();
    } catch (error) {
      this.message = (error as Error).message;
    }
    this.busy = false;
    this.onChange();
  }
}

/** The part of `seen` that changes with other answers and with colleagues' edits, and not with the proposals. */
function contextOf({ seen }: ReviewItem): string | undefined {
  return seen.split(".")[0];
}

function whyRefused(present: ReviewItem | undefined): string {
  if (!present) return LEFT_THE_QUEUE;
  if (present.state === "open") return "This spot has just changed. Look again, then answer.";
  return present.state === "reserved" ? "A colleague has this spot now." : "This spot had been settled meanwhile.";
}
