/** The buttons for the slides of a whole case. A slide is known only by its number and its stain. */
import type { ShownCase } from "../shared/apiTypes";
import { button, counted, element } from "../shared/dom";

export class CaseSlides {
  onChoose: (slide: number) => void = () => {};
  private place = -1;
  private slide = 0;
  private shown: ShownCase | undefined;
  private readonly seen = new Set<string>();
  private readonly reminded = new Set<number>();
  private readonly bar = document.getElementById("case-slides");

  /** `shown` is missing while the slide loads. */
  show(place: number, slide: number, shown?: ShownCase): void {
    if (shown || place !== this.place) this.shown = shown;
    this.place = place;
    this.slide = slide;
    if (shown) this.seen.add(`${place}/${slide}`);
    const buttons = (this.shown?.stains ?? []).map((stain, number) => this.buttonFor(stain, number));
    const hint = buttons.length > 1 ? [element("kbd", { title: "The next slide" }, "S")] : [];
    const hadFocus = this.bar?.contains(document.activeElement);
    this.bar?.replaceChildren(...buttons, ...hint);
    if (hadFocus) buttons[slide]?.focus();
  }

  /** Goes round the slides of the case. */
  step(by: 1 | -1): void {
    const count = this.shown?.stains.length ?? 0;
    if (count > 1) this.onChoose((this.slide + by + count) % count);
  }

  /** Says which slides she has not seen, but only once for a case: one slide may settle it. */
  takeReminder(): string {
    const numbers = [...(this.shown?.stains.keys() ?? [])];
    const unseen = numbers.filter((number) => !this.hasSeen(number));
    if (!unseen.length || this.reminded.has(this.place)) return "";
    this.reminded.add(this.place);
    const missing = counted(unseen.length, "more slide");
    return `Not saved yet: this case has ${missing}. Press S to look, or give your answer again.`;
  }

  private hasSeen(number: number): boolean {
    return this.seen.has(`${this.place}/${number}`) || number === this.slide;
  }

  private buttonFor(stain: string, number: number): HTMLButtonElement {
    const control = button(`Slide ${number + 1}${stain && `: ${stain}`}`, () => this.onChoose(number));
    control.ariaPressed = String(number === this.slide);
    control.dataset.repeatable = "";
    const findings = this.shown?.model?.counts[number];
    if (findings) control.append(`, ${counted(findings, "finding")}`);
    if (!this.hasSeen(number)) control.append(" ", element("span", { className: "tag warn" }, "not seen yet"));
    return control;
  }
}
