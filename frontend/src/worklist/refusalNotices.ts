/** The notices about edits that the server has refused. Each stays until the user has decided. */
import { button, byId, element } from "../shared/dom";
import type { Refusal, SlideLabels } from "./slideLabels";

export class RefusalNotices {
  private shown = "";

  constructor(private readonly labels: SlideLabels) {}

  show(): void {
    const refusals = this.labels.refusals();
    const content = JSON.stringify(refusals);
    if (content === this.shown) return; // new buttons would lose the focus, or a press that is under way
    this.shown = content;
    const notices = refusals.map((refusal) => element("p", { className: "notice bad row" }, ...this.choice(refusal)));
    byId("refusals").replaceChildren(...notices);
  }

  private choice(refusal: Refusal): (Node | string)[] {
    const { slideId, message, conflict } = refusal;
    const discard = (text: string) => button(text, () => this.labels.discard(refusal));
    if (!conflict || slideId === null) {
      const link = element("a", { href: `/slides/${slideId}/` }, "Open its slide");
      return [element("span", {}, `An edit could not be saved. ${message}`), link, discard("Discard it")];
    }
    const { stored, wanted } = conflict;
    const keep = discard(stored ? `Keep ${stored}` : "Leave it withdrawn");
    const change = button(wanted ? `Change to ${wanted}` : "Withdraw it", () => this.labels.insist(slideId, wanted));
    return [element("span", {}, message), keep, change];
  }
}
