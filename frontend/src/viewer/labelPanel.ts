import { byId } from "../shared/dom";
import type { Outbox } from "../shared/outbox";
import { toast } from "./messages";
import type { Label, Setup } from "./types";

/** Her answer to the project's question about the slide, and what others have answered. */
export class LabelPanel {
  readonly url: string;
  private labels: Label[] = [];
  private readonly buttons = [...document.querySelectorAll<HTMLButtonElement>("button[data-answer]")];

  constructor(
    private readonly setup: Setup,
    private readonly outbox: Outbox,
  ) {
    this.url = `/api/slides/${setup.slide.id}/label/`;
    this.buttons.forEach((each, index) => {
      each.onclick = () => this.answer(each.ariaPressed === "true" ? null : index);
    });
  }

  /** Each answer's key, in their order. */
  get keys(): string[] {
    return this.buttons.map((each) => each.dataset.key ?? "");
  }

  /** By the answer's place among the project's; null withdraws hers. */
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
    for (const each of this.buttons) each.ariaPressed = String(each.dataset.answer === mine);
    byId("other-labels").textContent = labels
      .filter((label) => !isMine(label))
      .map((label) => `${label.author ?? "Imported label"}: ${label.answer}`)
      .join(" · ");
  }
}
