/** The list of the slide's shapes in the side panel, and the notice on the slide that some are hidden. */
import type { Shape } from "../../apiTypes";
import { byId, counted, element } from "../../dom";
import type { SlideInfo } from "../../geometry";
import type { Drawing } from "../drawing";
import { GROUPINGS, type Grouping } from "../hiding";
import { titleOf } from "../selection";
import { APPROVAL_SIGNS, colourOf } from "../shapeLooks";
import { annotationsOf, type Group, groupsOf, inOrder, type Order } from "./listing";
import { RowList } from "./rowList";

const OPEN_KEY = "coverslip-shape-list";
const SHORTEST_REST_MS = 50;
/** While changes stream in, counting them takes at most about a tenth of the time. */
const REST_FOR_A_MS_OF_WORK = 10;

export class ShapeList {
  private readonly panel = byId<HTMLDetailsElement>("shape-list");
  private readonly order = byId<HTMLSelectElement>("shape-order");
  private readonly rows: RowList;
  /** What each grouping's rows were made from. Made anew without need, they would lose the focus. */
  private readonly shownGroups = new Map<Grouping, string>();
  private timer: ReturnType<typeof setTimeout> | undefined;
  private restMs = SHORTEST_REST_MS;

  constructor(
    private readonly drawing: Drawing,
    private readonly slide: SlideInfo,
  ) {
    this.rows = new RowList(byId("shape-rows"), drawing.selection, (shape) => this.rowContent(shape));
  }

  listen(): void {
    const { shapes, classes, hiding, selection } = this.drawing;
    shapes.onChange(() => this.showSoon());
    classes.onEdited(() => this.showSoon());
    hiding.onChange(() => this.show());
    selection.onChange(() => this.panel.open && this.rows.followSelection());
    this.panel.open = sessionStorage.getItem(OPEN_KEY) === "true";
    this.panel.ontoggle = () => {
      const isOpenedNow = this.panel.open && sessionStorage.getItem(OPEN_KEY) !== "true";
      sessionStorage.setItem(OPEN_KEY, String(this.panel.open));
      this.show();
      if (isOpenedNow) this.panel.scrollIntoView({ block: "center" });
    };
    this.order.onchange = () => {
      this.order.blur();
      this.show();
    };
    this.rows.onPick = (wanted) => {
      this.prepareToSelect();
      if (wanted) this.drawing.goTo(wanted);
    };
    byId("select-all-shapes").onclick = () => this.select(() => true);
    byId("show-hidden-shapes").onclick = () => hiding.showAll();
    this.show();
  }

  /** With a drawing tool in hand, she would take the next class that she picks to be for drawing. */
  private prepareToSelect(): void {
    const { toolbox } = this.drawing;
    if (toolbox.name !== "move") toolbox.choose("move");
    this.drawing.showShapes();
  }

  private select(isWanted: (shape: Shape) => boolean): void {
    const { shapes, hiding, selection } = this.drawing;
    const wanted = annotationsOf(shapes).filter((shape) => isWanted(shape) && !hiding.hides(shape));
    this.prepareToSelect();
    selection.chooseAll(wanted.map(({ id }) => id));
  }

  private showSoon(): void {
    this.timer ??= setTimeout(() => this.show(), this.restMs);
  }

  private show(): void {
    const started = performance.now();
    clearTimeout(this.timer);
    this.timer = undefined;
    const { shapes, hiding, classes } = this.drawing;
    const all = annotationsOf(shapes);
    const shown = all.filter((shape) => !hiding.hides(shape));
    const hidden = all.length - shown.length;
    byId("shape-count").textContent = all.length.toLocaleString("en");
    byId("hidden-shapes").hidden = !hidden;
    byId("hidden-shapes-count").textContent = `${counted(hidden, "shape")} hidden`;
    byId("no-shapes").hidden = all.length > 0;
    byId("shape-list-controls").hidden = !shown.length;
    if (this.panel.open) {
      for (const grouping of Object.keys(GROUPINGS) as Grouping[]) this.showGroups(grouping, all);
      this.rows.show(inOrder(shown, this.order.value as Order, classes));
      this.rows.followSelection();
    }
    this.restMs = Math.max(SHORTEST_REST_MS, REST_FOR_A_MS_OF_WORK * (performance.now() - started));
  }

  /** Authors and states show only where there is something to tell apart, or to bring back. */
  private showGroups(grouping: Grouping, shapes: Shape[]): void {
    const { classes, hiding } = this.drawing;
    const box = byId(`shapes-by-${grouping}`);
    const groups = groupsOf(shapes, grouping, classes);
    const isHidden = ({ key }: Group) => hiding.hidesGroup(key);
    box.hidden = groups.length < (grouping === "class" ? 1 : 2) && !groups.some(isHidden);
    const subject = JSON.stringify([groups.map(({ key, name }) => [key, name]), classes.list]);
    if (subject !== this.shownGroups.get(grouping))
      box.replaceChildren(...groups.map((group) => this.groupRow(group, grouping)));
    this.shownGroups.set(grouping, subject);
    const switches = box.querySelectorAll("input");
    const counts = box.querySelectorAll("button");
    for (const [index, group] of groups.entries()) {
      const count = group.members.length.toLocaleString("en");
      const ariaLabel = `${count}: select ${group.name}`;
      Object.assign(switches[index] ?? {}, { checked: !isHidden(group) });
      Object.assign(counts[index] ?? {}, { textContent: count, ariaLabel, disabled: isHidden(group) });
    }
  }

  private groupRow({ key, name, members }: Group, grouping: Grouping): HTMLElement {
    const shows = element("input", { type: "checkbox", name: `shows-${grouping}` });
    shows.onchange = () => this.drawing.hiding.setHidden([key], !shows.checked);
    const swatch = grouping === "class" && members[0] ? [this.swatchOf(members[0])] : [];
    const label = element("label", { title: "Show or hide" }, shows, ...swatch, element("span", {}, name));
    const count = element("button", { type: "button", name: `select-${grouping}`, title: "Select these" });
    count.onclick = () => this.select((shape) => GROUPINGS[grouping](shape) === key);
    return element("div", {}, label, count);
  }

  private rowContent(shape: Shape): Node[] {
    const text = titleOf(shape, this.drawing.classes, this.slide);
    const title = element("span", { className: "name", title: shape.author ? `${text}; ${shape.author}` : text }, text);
    const sign = APPROVAL_SIGNS[shape.approval];
    const state = sign ? [element("b", { role: "img", ariaLabel: shape.approval, title: shape.approval }, sign)] : [];
    return [this.swatchOf(shape), title, ...state];
  }

  private swatchOf(shape: Shape): HTMLElement {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colourOf(shape, this.drawing.classes);
    return swatch;
  }
}
