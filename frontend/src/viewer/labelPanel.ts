import type { Label } from "../shared/apiTypes";
import { byId } from "../shared/dom";
import { toast } from "../shared/drawing/messages";
import type { Outbox } from "../shared/outbox";
import type { Setup } from "../shared/setup";

/** The user's answer to the project's question about the slide, and what others have answered. */
export class LabelPanel {
  readonly url: string;
  private labels: Label[] = [];
  private readonly buttons = [...document.querySelectorAll<HTMLButtonElement>("button[data-answer]")];

  constructor(
    private readonly setup: Setup,
    private readonly outbox: Outbox,
  ) {
    this.url = `/api/slides/${setup.slide.id}/label/`;
    this.buttons.forEach((control, index) => {
      control.onclick = () => this.answer(control.ariaPressed === "true" ? null : index);
    });
  }

  /** Each answer's key, in their order. */
  get keys(): string[] {
    return this.buttons.map((control) => control.dataset.key ?? "");
  }

  /** Gives the project's answer with this index. Null withdraws the user's label. */
  answer(index: number | null): void {
    const answer = this.buttons[index ?? -1]?.dataset.answer ?? "";
    this.outbox.add(this.setup.slide.id, this.url, { answer });
    toast(answer ? `You have labelled this slide ${answer}.` : "You have withdrawn your label.");
    this.show(this.labels);
  }

  show(labels: Label[]): void {
    this.labels = labels;
    const isMine = (label: Label) => label.author_id === this.setup.user.id;
    const mine = this.outbox.waitingFor(this.url).at(-1)?.body.answer ?? labels.find(isMine)?.answer;
    for (const control of this.buttons) control.ariaPressed = String(control.dataset.answer === mine);
    byId("other-labels").textContent = labels
      .filter((label) => !isMine(label))
      .map((label) => `${label.author ?? "Imported label"}: ${label.answer}`)
      .join(" · ");
  }
}
