/** The figures in the side panel, and the list of the slide's distances and measuring regions. */
import type { Shape } from "../../shared/apiTypes";
import { byId, capitalised, element } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { titleOf } from "../../shared/drawing/selection";
import type { SlideInfo } from "../../shared/geometry";
import type { Basis } from "./basis";
import type { Figures } from "./figures";
import { type Row, sizeText, type Table, tablesOf, tissueText } from "./tables";

export class FiguresPanel {
  private listed = "";

  constructor(
    private readonly figures: Figures,
    private readonly basis: Basis,
    private readonly drawing: Drawing,
    private readonly slide: SlideInfo,
  ) {
    byId("measure-whole-slide").onclick = () => {
      drawing.selection.choose(null);
      figures.leaveRegion();
    };
  }

  show(): void {
    if (!this.figures.isOpen) return;
    this.showSize();
    this.showScope();
    this.showList();
  }

  /** A size depends on the outline alone, so it is never outdated. */
  private showSize(): void {
    const { object, finding } = this.figures;
    const size = object.value ? sizeText(object.value) : object.status;
    const maker = finding ? `Finding of version ${this.basis.shownVersion}` : "Selected shape";
    byId("object-size").replaceChildren(...(size ? [element("b", {}, maker), element("br"), size] : []));
  }

  private showScope(): void {
    const { region, answer } = this.figures.scope;
    const { value } = answer;
    const regionName = region && (region.name || `this ${this.drawing.classes.describeStored(region)}`);
    byId("figures-title").textContent = regionName ? `Inside ${regionName}` : "Whole slide";
    byId("measure-whole-slide").hidden = !region;
    byId("figures-state").textContent = answer.status;
    byId("figures").ariaBusy = String(!answer.isCurrent);
    if (!value) {
      byId("figures").replaceChildren();
      return;
    }
    const about = `${this.basis.credit(value)} ${value.note}`.trim();
    const tables = tablesOf(value).map(tableElement);
    byId("figures").replaceChildren(element("p", {}, tissueText(value)), ...tables, element("small", {}, about));
  }

  private showList(): void {
    const { shapeLayer, selection, classes } = this.drawing;
    const titled = shapeLayer.measurements.map((shape) => ({ shape, title: titleOf(shape, classes, this.slide) }));
    titled.sort((a, b) => a.title.localeCompare(b.title, "en", { numeric: true }));
    // Buttons that are replaced between a press and its release would lose the click.
    const listed = JSON.stringify(titled.map(({ shape, title }) => [shape.id, title]));
    const list = byId("measurement-list");
    if (listed !== this.listed) list.replaceChildren(...titled.map(({ shape, title }) => this.entry(shape, title)));
    this.listed = listed;
    for (const entry of list.querySelectorAll("button"))
      entry.ariaPressed = String(entry.value === selection.shape?.id);
  }

  private entry({ id }: Shape, title: string): HTMLButtonElement {
    const { shapes, selection, slideMap } = this.drawing;
    const onclick = () => {
      const shape = shapes.all.get(id);
      this.drawing.showShapes();
      selection.choose(id);
      if (shape) slideMap.showClosely(shape.geometry);
    };
    return element("button", { value: id, onclick }, title);
  }
}

function tableElement({ heads, rows }: Table): HTMLTableElement {
  const head = element("tr", {}, ...heads.map((text) => element("th", { scope: "col" }, text)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows.map(rowElement)));
}

function rowElement({ name, colour, cells }: Row): HTMLTableRowElement {
  const label = element("th", { scope: "row" }, capitalised(name));
  if (colour) {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colour;
    label.prepend(swatch);
  }
  return element("tr", {}, label, ...cells.map((text) => element("td", {}, text)));
}
