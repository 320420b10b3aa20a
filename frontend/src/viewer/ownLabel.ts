/** The user's answer to the project's question about the slide, and what others have answered. */
import type { ApiError } from "../shared/api";
import type { Label, Page } from "../shared/apiTypes";
import type { Messages } from "../shared/drawing/messages";
import type { Edit, Outbox } from "../shared/outbox";
import type { Setup } from "../shared/setup";

const APPROVAL_WORDS = { approved: "", waiting: " (waits for approval)", returned: " (returned)" };
const OWN_APPROVAL_NOTES = {
  approved: "Your label has been approved",
  waiting: "Your label waits for approval",
  returned: "Your label has been returned: see Feedback",
};

export class OwnLabel {
  onChange: () => void = () => {};
  /** Everybody's stored labels, approved or not. */
  labels: Label[] = [];
  private readonly url: string;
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

  /** The state of her stored label, if she has one. */
  get approval(): Label["approval"] | undefined {
    return this.labels.find((label) => this.isMine(label))?.approval;
  }

  /** The line under the buttons. */
  get note(): string {
    const others = this.labels.filter((label) => !this.isMine(label));
    const parts = others.map(
      ({ author, answer, approval }) => `${author ?? "Imported label"}: ${answer}${APPROVAL_WORDS[approval] ?? ""}`,
    );
    if (this.outbox.refused.has(this.url)) parts.unshift("Your last answer was not saved");
    else if (this.isWaiting) parts.unshift("Your answer is waiting to be saved");
    else if (others.length && this.consensus) parts.push(`The slide counts as ${this.consensus}`);
    if (this.setup.user.trainee && this.approval && !this.isWaiting) parts.unshift(OWN_APPROVAL_NOTES[this.approval]);
    return parts.join(" · ");
  }

  /** An empty answer withdraws her label. */
  give(answer: string): void {
    if (this.setup.user.trainee && this.approval === "approved") {
      this.messages.toast("Your label has been approved, so you can no longer change it.");
      return;
    }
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

  /** Takes in the labels as a decision of hers has left them. A poll that is under way does not know of it. */
  overrule(labels: Label[]): void {
    this.saves++;
    this.receive(labels, "");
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
    if (url !== this.url) return;
    if (status === 400 && this.setup.user.trainee) {
      // It was approved before the change arrived, which leaves him nothing to choose.
      this.outbox.discard(url);
      this.messages.advise(`Your last answer was not saved. ${message}`);
    }
    if (status !== 409) return;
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
    if (!this.stored) return "You have no label on this slide.";
    return `You have labelled this slide ${this.stored}.${this.approval === "waiting" ? " It waits for approval." : ""}`;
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
