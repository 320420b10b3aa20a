/** The buttons that answer the project's question about the slide. */
import { byId } from "../shared/dom";
import type { OwnLabel } from "./ownLabel";

export class LabelPanel {
  private readonly buttons = [...document.querySelectorAll<HTMLButtonElement>("button[data-answer]")];

  /** `correct` is offered each answer first, and says whether it took it as the correction of a trainee's label. */
  constructor(
    private readonly label: OwnLabel,
    private readonly correct: (answer: string) => boolean,
  ) {
    label.onChange = () => this.show();
    for (const control of this.buttons) {
      const answer = control.dataset.answer ?? "";
      control.onclick = () => {
        if (!correct(answer)) label.give(label.answer === answer ? "" : answer);
      };
    }
  }

  /** Each answer's key, in their order. */
  get keys(): string[] {
    return this.buttons.map((control) => control.dataset.key ?? "");
  }

  /** Gives the project's answer with this index. */
  answer(index: number): void {
    const answer = this.buttons[index]?.dataset.answer;
    if (answer && !this.correct(answer)) this.label.give(answer);
  }

  /** A project that makes no calls has no question, and so no panel. */
  show(): void {
    if (!this.buttons.length) return;
    const { answer, isWaiting, approval, note } = this.label;
    for (const control of this.buttons) {
      const isHers = control.dataset.answer === answer;
      control.ariaPressed = String(isHers);
      control.toggleAttribute("data-waiting", isHers && isWaiting);
      control.dataset.approval = isHers && !isWaiting ? (approval ?? "") : "";
    }
    byId("other-labels").textContent = note;
  }
}
