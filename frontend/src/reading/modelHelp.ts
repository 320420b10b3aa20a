/** The second arm's panel: the model's answer, and its findings one by one. */
import { byId, counted, element } from "../shared/dom";
import type { Pane } from "./panes";

export class ModelHelp {
  private pane: Pane | null = null;
  private visited = 0;
  private readonly outlines = byId<HTMLInputElement>("show-findings");

  constructor() {
    byId("next-finding").onclick = () => this.next();
    this.outlines.onchange = () => this.pane?.showFindings(this.outlines.checked);
  }

  show(pane: Pane | null): void {
    this.pane = pane;
    this.visited = 0;
    const model = pane?.shown.model;
    byId("model").hidden = !model;
    if (!model) return;
    const count = model.findings.length;
    const isOneOfSeveral = model.counts.length > 1;
    const marked = count ? `; ${counted(count, "finding")} marked${isOneOfSeveral ? " on this slide" : ""}` : "";
    const subject = isOneOfSeveral ? "Of the whole case, the" : "The";
    byId("model-says").replaceChildren(`${subject} model says `, element("b", {}, model.answer), marked);
    byId("findings-switch").hidden = !count;
    byId("next-finding").hidden = !count || !pane.viewer;
    pane.showFindings(this.outlines.checked);
  }

  next(): void {
    const findings = this.pane?.shown.model?.findings ?? [];
    const finding = findings[this.visited % findings.length];
    this.visited++;
    if (finding) this.pane?.viewer?.showClosely(finding);
  }

  toggle(): void {
    this.outlines.click();
  }
}
