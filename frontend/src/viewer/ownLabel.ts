/** The user's answer to the project's question about the slide, and what others have answered. */
import type { ApiError } from "../shared/api";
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
    const replaces = this.answer;
    const add = () => this.outbox.add(this.setup.slide.id, this.url, { answer, replaces });
    // Behind a refused answer, the new one would wait for ever.
    if (this.outbox.refused.has(this.url)) this.outbox.discard(this.url, add);
    else add();
    this.messages.toast(`${describe(answer)} is waiting to be saved …`);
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
    const overtaken = body.answer === this.stored ? "" : "A later answer of yours, from another tab, stands. ";
    this.messages.toast(overtaken + this.outcome);
  }

  /** Takes in a refusal of any edit of the outbox. A label of hers that she had not seen stays, unless she insists. */
  refused({ url }: Edit, { status, body, message }: ApiError): void {
    if (url !== this.url || status !== 409) return;
    const wanted = this.outbox.waitingFor(url).at(-1)?.body.answer as string;
    this.saves++;
    this.outbox.discard(url);
    this.receive((body as { labels: Label[] }).labels, "");
    this.messages.toast(this.outcome);
    if (wanted === this.stored) return;
    const insist = { [wanted ? `Change to ${wanted}` : "Withdraw it"]: () => this.give(wanted) };
    this.messages.advise(`${describe(wanted)} was not saved. ${message}`, insist);
  }

  private get outcome(): string {
    return this.stored ? `You have labelled this slide ${this.stored}.` : "You have no label on this slide.";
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

function describe(answer: string): string {
  return answer ? `Your label ${answer}` : "The withdrawal of your label";
}
