/** Offers the team's names while she types after an @. */
import { element } from "../shared/dom";
import { type Offer, offerFor } from "./mentions";

let pickers = 0;

export class MentionPicker {
  readonly element = element("ul", {
    id: `mention-names-${++pickers}`,
    className: "mention-names",
    role: "listbox",
    ariaLabel: "Colleagues",
    hidden: true,
  });
  private offer: Offer | null = null;
  private chosen = 0;

  constructor(
    private readonly field: HTMLTextAreaElement,
    private readonly colleagues: () => Promise<string[]>,
  ) {
    field.ariaAutoComplete = "list";
    field.setAttribute("aria-controls", this.element.id);
    field.addEventListener("input", () => void this.update());
    field.addEventListener("blur", () => this.close());
    field.addEventListener("click", () => this.close());
    this.element.onmousedown = (event) => event.preventDefault(); // the field keeps the focus
  }

  /** True if the list has used the key. */
  takeKey({ key, ctrlKey, metaKey }: KeyboardEvent): boolean {
    const { offer } = this;
    if (!offer || ctrlKey || metaKey) return false;
    const count = offer.names.length;
    if (key === "ArrowDown") this.show(offer, (this.chosen + 1) % count);
    else if (key === "ArrowUp") this.show(offer, (this.chosen + count - 1) % count);
    else if (key === "Enter" || key === "Tab") this.insert(offer, this.chosen);
    else if (key === "Escape") this.close();
    else {
      if (/^(Arrow|Home|End)/.test(key)) this.close(); // the caret leaves the name
      return false;
    }
    return true;
  }

  close(): void {
    this.show(null);
  }

  private async update(): Promise<void> {
    const { field } = this;
    const names = field.value.includes("@") ? await this.colleagues() : [];
    const hasFocus = document.activeElement === field;
    this.show(hasFocus ? offerFor(field.value.slice(0, field.selectionStart), names) : null);
  }

  private insert({ start, names }: Offer, index: number): void {
    this.field.setRangeText(`@${names[index]} `, start, this.field.selectionStart, "end");
    this.close();
    this.field.dispatchEvent(new Event("input"));
  }

  private show(offer: Offer | null, chosen = 0): void {
    this.offer = offer;
    this.chosen = chosen;
    this.element.hidden = !offer;
    this.field.removeAttribute("aria-activedescendant");
    if (!offer) return;
    const options = offer.names.map((name, index) => {
      const id = `${this.element.id}-${index}`;
      const onclick = () => this.insert(offer, index);
      return element("li", { id, role: "option", ariaSelected: String(index === chosen), onclick }, name);
    });
    this.element.replaceChildren(...options);
    this.field.setAttribute("aria-activedescendant", `${this.element.id}-${chosen}`);
    options[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
