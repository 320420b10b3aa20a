/** The rows of the list. Only those in sight are on the page, so their number hardly matters. */
import type { Shape } from "../../apiTypes";
import { element } from "../../dom";
import type { Selection } from "../selection";

const MOST_ROWS_IN_SIGHT = 8;
const SPARE_ROWS = 3;
const STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };

export class RowList {
  /** Called before she selects anything, with the shape if she wants to be led to it. */
  onPick: (wanted?: Shape) => void = () => {};
  private shapes: Shape[] = [];
  private readonly rowHeight = matchMedia("(any-pointer: coarse)").matches ? 40 : 26;
  private readonly sheet = element("div", { role: "presentation" });
  /** The rows that the keys move from, and that a range begins at. */
  private cursorId = "";
  private anchorId = "";

  constructor(
    private readonly box: HTMLElement,
    private readonly selection: Selection,
    private readonly contentOf: (shape: Shape) => Node[],
  ) {
    box.append(this.sheet);
    box.style.maxHeight = `${(MOST_ROWS_IN_SIGHT + 0.5) * this.rowHeight}px`;
    box.onscroll = () => this.render();
    box.onkeydown = (event) => this.step(event);
    // By its place, because a row may be made anew between press and release.
    box.onclick = (event) => {
      const index = Math.floor((event.clientY - this.sheet.getBoundingClientRect().top) / this.rowHeight);
      this.pick(index, event);
    };
  }

  show(shapes: Shape[]): void {
    this.shapes = shapes;
    this.box.hidden = !shapes.length;
    this.sheet.style.height = `${shapes.length * this.rowHeight}px`;
    this.render();
  }

  /** Marks the selected rows, and scrolls to a shape that has been selected elsewhere. */
  followSelection(): void {
    const id = this.selection.shape?.id;
    const index = id && id !== this.cursorId ? this.indexOf(id) : -1;
    if (id && index >= 0) {
      this.cursorId = id;
      this.anchorId = id;
      this.scrollTo(index);
    }
    this.render();
  }

  private indexOf(id: string): number {
    return this.shapes.findIndex((shape) => shape.id === id);
  }

  private step(event: KeyboardEvent): void {
    const by = STEPS[event.key];
    if (by === undefined) return;
    event.preventDefault();
    event.stopPropagation(); // elsewhere these keys move the slide
    const index = Math.min(Math.max(this.indexOf(this.cursorId) + by, 0), this.shapes.length - 1);
    this.pick(index, { shiftKey: event.shiftKey, ctrlKey: false, metaKey: false });
  }

  private pick(index: number, keys: Pick<MouseEvent, "shiftKey" | "ctrlKey" | "metaKey">): void {
    const shape = this.shapes[index];
    if (!shape) return;
    const anchor = keys.shiftKey ? this.indexOf(this.anchorId) : -1;
    this.cursorId = shape.id;
    if (anchor < 0) this.anchorId = shape.id;
    this.scrollTo(index);
    if (anchor >= 0) {
      const range = this.shapes.slice(Math.min(anchor, index), Math.max(anchor, index) + 1);
      this.onPick();
      this.selection.chooseAll(range.map(({ id }) => id));
    } else if (keys.ctrlKey || keys.metaKey) {
      this.onPick();
      this.selection.toggle(shape.id);
    } else {
      this.onPick(shape);
    }
  }

  private scrollTo(index: number): void {
    const { box, rowHeight } = this;
    const lowest = (index + 1) * rowHeight - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), index * rowHeight);
  }

  private render(): void {
    const first = Math.max(0, Math.floor(this.box.scrollTop / this.rowHeight) - SPARE_ROWS);
    const inSight = this.shapes.slice(first, first + MOST_ROWS_IN_SIGHT + 2 * SPARE_ROWS + 1);
    this.sheet.replaceChildren(...inSight.map((shape, offset) => this.rowOf(shape, first + offset)));
    if (inSight.some(({ id }) => id === this.cursorId))
      this.box.setAttribute("aria-activedescendant", `shape-${this.cursorId}`);
    else this.box.removeAttribute("aria-activedescendant");
  }

  private rowOf(shape: Shape, index: number): HTMLElement {
    const row = element("div", { id: `shape-${shape.id}`, role: "option" }, ...this.contentOf(shape));
    row.ariaSelected = String(this.selection.has(shape.id));
    row.ariaPosInSet = String(index + 1);
    row.ariaSetSize = String(this.shapes.length);
    row.style.top = `${index * this.rowHeight}px`;
    row.style.height = `${this.rowHeight}px`;
    return row;
  }
}
