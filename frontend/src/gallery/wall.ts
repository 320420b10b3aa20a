/** A scrolling grid with a cursor and a selection. Only what is in view is in the page, however many there are. */
import { element } from "../shared/dom";
import { HEADING_PX, Layout } from "./layout";

const SPARE_ROWS = 2;
const SMALLEST_PX = 72;
const LARGEST_PX = 360;

export interface Group {
  title: string;
  keys: string[];
}

export class Wall {
  keys: string[] = [];
  cursor = 0;
  readonly selected = new Set<number>();
  onSelect: () => void = () => {};
  onShown: (keys: string[]) => void = () => {};
  private groups: Group[] = [];
  private layout = new Layout([], 1, 1);
  private anchor = 0;
  private tilePx = Number(localStorage.getItem("coverslip-gallery-px")) || 140;
  private readonly shown = new Map<number, HTMLElement>();
  private readonly sheet = element("div", { role: "presentation" });

  constructor(
    private readonly box: HTMLElement,
    private readonly fill: (tile: HTMLElement, key: string) => void,
  ) {
    box.append(this.sheet);
    box.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.arrange()).observe(box);
  }

  show(groups: Group[]): void {
    [this.groups, this.keys, this.cursor, this.anchor] = [groups, groups.flatMap((each) => each.keys), 0, 0];
    this.selected.clear();
    this.arrange(0);
    this.onSelect();
  }

  /** What a label is for: the selection, or else the tile under the cursor. */
  get meant(): number[] {
    if (this.selected.size) return [...this.selected].sort((one, other) => one - other);
    return this.cursor < this.keys.length ? [this.cursor] : [];
  }

  /** Past the last tile there is no cursor, so that one key too many relabels nothing. */
  moveTo(index: number, extending = false): void {
    this.cursor = Math.max(0, Math.min(index, this.keys.length));
    if (extending) this.selectRun();
    else this.anchor = this.cursor;
    const { top } = this.layout.place(Math.min(this.cursor, this.keys.length - 1));
    const lowest = top + this.layout.tileHeight * 1.3 - this.box.clientHeight;
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), top - HEADING_PX);
    this.changed();
  }

  move(right: number, down: 0 | 1 | -1, extending: boolean): void {
    const last = this.keys.length - 1;
    const next = down ? this.layout.step(Math.min(this.cursor, last), down) : this.cursor + right;
    this.moveTo(Math.min(next, last), extending);
  }

  goToGroup(group: number): void {
    const span = this.layout.spans[group];
    if (!span) return;
    this.box.scrollTop = span.top - HEADING_PX;
    this.moveTo(span.first);
  }

  toggle(index = this.cursor): void {
    if (!this.selected.delete(index) && index < this.keys.length) this.selected.add(index);
    this.cursor = this.anchor = index;
    this.changed();
  }

  /** Only what she can see whole, as a label should rest on a look. */
  selectInView(): void {
    const [top, { tileHeight }] = [this.box.scrollTop, this.layout];
    const whole = this.layout.between(top + tileHeight * 0.8, top + this.box.clientHeight - tileHeight * 0.8);
    for (const index of whole) this.selected.add(index);
    this.changed();
  }

  selectNone(): void {
    this.selected.clear();
    this.changed();
  }

  zoom(factor: number): void {
    this.tilePx = Math.min(LARGEST_PX, Math.max(SMALLEST_PX, this.tilePx * factor));
    localStorage.setItem("coverslip-gallery-px", String(this.tilePx));
    this.arrange();
  }

  repaint(): void {
    for (const [index, tile] of this.shown) this.fill(tile, this.keys[index] ?? "");
    this.render();
  }

  private selectRun(): void {
    const [first, last] = [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
    for (let index = first; index <= Math.min(last, this.keys.length - 1); index++) this.selected.add(index);
  }

  private changed(): void {
    this.render();
    this.onSelect();
  }

  private arrange(
    topmost = this.layout.between(this.box.scrollTop, this.box.scrollTop + HEADING_PX + 1)[0] ?? 0,
  ): void {
    const sizes = this.groups.map((each) => each.keys.length);
    this.layout = new Layout(sizes, this.box.clientWidth || this.tilePx, this.tilePx);
    this.sheet.style.height = `${this.layout.height}px`;
    this.shown.clear();
    this.sheet.replaceChildren(
      ...this.groups.map((group, at) => {
        const heading = element("div", { className: "heading", ariaHidden: "true" }, group.title);
        heading.style.top = `${(this.layout.spans[at]?.top ?? 0) - HEADING_PX}px`;
        return heading;
      }),
    );
    this.box.scrollTop = this.layout.place(topmost).top - HEADING_PX;
    this.render();
  }

  private render(): void {
    const [spare, top] = [SPARE_ROWS * this.layout.tileHeight, this.box.scrollTop];
    const wanted = new Set(this.layout.between(top - spare, top + this.box.clientHeight + spare));
    for (const [index, tile] of this.shown) if (!wanted.has(index) && this.shown.delete(index)) tile.remove();
    for (const index of wanted) {
      const tile = this.shown.get(index) ?? this.add(index);
      tile.ariaSelected = String(this.selected.has(index));
      tile.classList.toggle("cursor", index === this.cursor);
    }
    this.box.setAttribute("aria-activedescendant", this.shown.get(this.cursor)?.id ?? "");
    this.onShown([...wanted].map((index) => this.keys[index] ?? ""));
  }

  private add(index: number): HTMLElement {
    const [{ left, top }, { tileWidth, tileHeight }] = [this.layout.place(index), this.layout];
    const tile = element("div", { className: "thing", role: "option", ariaLabel: "Loading", id: `thing-${index}` });
    Object.assign(tile.style, {
      left: `${left}px`,
      top: `${top}px`,
      width: `${tileWidth}px`,
      height: `${tileHeight}px`,
    });
    tile.onclick = ({ target, shiftKey }) => {
      if ((target as Element).closest(".open")) return;
      if (shiftKey) this.moveTo(index, true);
      else this.toggle(index);
    };
    this.fill(tile, this.keys[index] ?? "");
    this.shown.set(index, tile);
    return this.sheet.appendChild(tile);
  }
}
