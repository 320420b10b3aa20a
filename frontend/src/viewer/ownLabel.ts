/** The user's answer to the project's question about the slide, and what others have answered. */
import type { Label, Page } from "../shared/apiTypes";
import type { Messages } from "../shared/drawing/messages";
import type { Edit, Outbox } from "../shared/outbox";
import type { Setup } from "../shared/setup";

export class OwnLabel {
  onChange: () => void = () => {};
  private readonly url: string;
  private labels: Label[] = [];
  /** The slide's label by the majority. It is unknown between a save and the next poll. */
  private consensus = "";
  private saves = 0;

  constructor(
    private readonly setup: Pick<Setup, "slide" | "user">,
    private readonly outbox: Outbox,
    private readonly messages: Messages,
  ) {
    this.url = `/api/slides/${setup.slide.id}/label/`;
  }

  /** Her answer that is on its way, or else the stored one. Empty if she has none. */
  get answer(): string {
    return this.waiting ?? this.stored;
  }

  get isWaiting(): boolean {
    return this.waiting !== undefined;
  }

  /** The line under the buttons. */
  get note(): string {
    const others = this.labels.filter((label) => !this.isMine(label));
    const parts = others.map((label) => `${label.author ?? "Imported label"}: ${label.answer}`);
    if (this.outbox.refused.has(this.url)) parts.unshift("Your last answer was not saved");
    else if (this.isWaiting) parts.unshift("Your answer is waiting to be saved");
    else if (others.length && this.consensus) parts.push(`The slide counts as ${this.consensus}`);
    return parts.join(" · ");
  }

  /** An empty answer withdraws her label. */
  give(answer: string): void {
    const add = () => this.outbox.add(this.setup.slide.id, this.url, { answer });
    // Behind a refused answer, the new one would wait for ever.
    if (this.outbox.refused.has(this.url)) this.outbox.discard(this.url, add);
    else add();
    const what = answer ? `Your label ${answer}` : "The withdrawal of your label";
    this.messages.toast(`${what} is waiting to be saved …`);
    this.onChange();
  }

  /** Call this before a poll, and the result with the poll's answer. That is dropped if a save has overtaken it. */
  startPoll(): (labels: Label[], consensus: string) => void {
    const savesBefore = this.saves;
    return (labels, consensus) => {
      if (savesBefore === this.saves) this.receive(labels, consensus);
    };
  }

  /** Takes in the server's answer to any edit of the outbox. */
  saved({ url, body }: Edit, answer: unknown): void {
    if (url !== this.url) return;
    this.saves++;
    this.receive((answer as Page<Label>).results, "");
    if (this.isWaiting) return;
    const state = this.stored ? `You have labelled this slide ${this.stored}.` : "You have no label on this slide.";
    const overtaken = body.answer === this.stored ? "" : "A later answer of yours, from another tab, stands. ";
    this.messages.toast(overtaken + state);
  }

  private get waiting(): string | undefined {
    if (this.outbox.refused.has(this.url)) return undefined;
    return this.outbox.waitingFor(this.url).at(-1)?.body.answer as string | undefined;
  }

  private get stored(): string {
    return this.labels.find((label) => this.isMine(label))?.answer ?? "";
  }

  private isMine(label: Label): boolean {
    return label.author_id === this.setup.user.id;
  }

  private receive(labels: Label[], consensus: string): void {
    this.labels = labels;
    this.consensus = consensus;
    this.onChange();
  }
}
