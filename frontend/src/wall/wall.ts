/** A scrolling grid with a cursor and a selection. Only what is in view is in the page, however many there are. */
import "../styles/wall.css";
import { byId, element } from "../shared/dom";
import { HEADING_PX, Layout } from "./layout";
import { type Face, fillTile } from "./tile";

const SPARE_ROWS = 2;
const SMALLEST_PX = 72;
const LARGEST_PX = 360;
const REMEMBERED = "coverslip-tile-px";

interface Group {
  title: string;
  keys: string[];
}

/** It fills `parts/wall.html`. */
export class Wall {
  keys: string[] = [];
  readonly selected = new Set<number>();
  onChange: () => void = () => {};
  onShown: (keys: string[]) => void = () => {};
  private groups: Group[] = [];
  private layout = new Layout([], 1, 1);
  private cursor = 0;
  private anchor = 0;
  private width = 0;
  private tilePx = Number(localStorage.getItem(REMEMBERED)) || 140;
  private readonly answered = new Set<string>();
  private readonly shown = new Map<number, HTMLElement>();
  private readonly box = byId("wall");
  private readonly sheet = element("div", { role: "presentation" });

  /** Where `answersStand`, a tile takes no second answer until it is reopened. */
  constructor(
    private readonly faceOf: (key: string) => Face | undefined,
    private readonly options = { answersStand: false },
  ) {
    this.box.append(this.sheet);
    this.box.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => (this.box.clientWidth === this.width ? this.render() : this.arrange())).observe(this.box);
  }

  show(groups: Group[]): void {
    [this.groups, this.keys, this.cursor, this.anchor] = [groups, groups.flatMap((each) => each.keys), 0, 0];
    this.selected.clear();
    this.answered.clear();
    this.arrange(0);
    this.changed();
    this.focus();
  }

  get waiting(): number {
    return this.keys.length - this.answered.size;
  }

  /** Moves on, and returns what her answer is about: the selection, or else the tile under the cursor. */
  answer(): string[] {
    const several = this.selected.size > 0;
    const meant = several ? [...this.selected].sort((one, other) => one - other) : [this.cursor];
    const keys = meant.filter((index) => this.takesAnswer(index)).map((index) => this.keyAt(index));
    if (!keys.length) return [];
    for (const key of keys) this.answered.add(key);
    this.selected.clear();
    let next = (meant.at(-1) ?? 0) + 1;
    while (next < this.keys.length && !this.takesAnswer(next)) next++;
    // She has answered up to the edge, so a whole new view follows.
    if (several && next < this.keys.length && !this.inView().includes(next)) this.scrollTo(next);
    this.moveTo(next);
    return keys;
  }

  /** For answers that were undone, or did not arrive. */
  reopen(keys: string[]): void {
    for (const key of keys) this.answered.delete(key);
    this.changed();
  }

  moveToKey(key = ""): void {
    this.moveTo(this.keys.indexOf(key));
  }

  move(right: number, down: 0 | 1 | -1, extending: boolean): void {
    const last = this.keys.length - 1;
    const next = down ? this.layout.step(Math.min(this.cursor, last), down) : this.cursor + right;
    this.moveTo(Math.min(next, last), extending);
  }

  goToGroup(group: number): void {
    const span = this.layout.spans[group];
    if (!span) return;
    this.scrollTo(span.first);
    this.moveTo(span.first);
  }

  toggle(index = this.cursor): void {
    if (!this.selected.delete(index) && this.takesAnswer(index)) this.selected.add(index);
    this.cursor = this.anchor = index;
    this.changed();
  }

  /** Only what she can see, as an answer should rest on a look, and not what she has just put right one by one. */
  selectInView(): void {
    for (const index of this.inView()) if (!this.answered.has(this.keyAt(index))) this.selected.add(index);
    this.changed();
  }

  selectNone(): void {
    this.selected.clear();
    this.changed();
  }

  zoom(factor: number): void {
    this.tilePx = Math.min(LARGEST_PX, Math.max(SMALLEST_PX, this.tilePx * factor));
    localStorage.setItem(REMEMBERED, String(this.tilePx));
    this.arrange();
  }

  toggleOutlines(): void {
    this.box.classList.toggle("plain");
  }

  open(): void {
    const face = this.faceOf(this.keyAt(this.cursor));
    if (face) window.open(face.link);
  }

  focus(): void {
    this.box.focus({ preventScroll: true });
  }

  repaint(): void {
    for (const [index, tile] of this.shown) this.fill(tile, index);
    this.changed();
  }

  private keyAt(index: number): string {
    return this.keys[index] ?? "";
  }

  private takesAnswer(index: number): boolean {
    return index < this.keys.length && !(this.options.answersStand && this.answered.has(this.keyAt(index)));
  }

  private inView(): number[] {
    const [top, most] = [this.box.scrollTop, this.layout.tileHeight * 0.8];
    return this.layout.between(top + most, top + this.box.clientHeight - most);
  }

  private scrollTo(index: number): void {
    this.box.scrollTop = this.layout.place(index).top - HEADING_PX;
  }

  /** Past the last tile there is no cursor, so that one key too many relabels nothing. */
  private moveTo(index: number, extending = false): void {
    this.cursor = Math.max(0, Math.min(index, this.keys.length));
    if (extending) this.selectRun();
    else this.anchor = this.cursor;
    const { top } = this.layout.place(Math.min(this.cursor, this.keys.length - 1));
    const lowest = top + this.layout.tileHeight * 1.3 - this.box.clientHeight;
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), top - HEADING_PX);
    this.changed();
  }

  private selectRun(): void {
    const [first, last] = [Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor)];
    for (let index = first; index <= last; index++) if (this.takesAnswer(index)) this.selected.add(index);
  }

  private changed(): void {
    this.render();
    byId("notes").textContent = this.faceOf(this.keyAt(this.cursor))?.notes.join(" · ") ?? "";
    byId<HTMLButtonElement>("select-none").disabled = !this.selected.size;
    this.onChange();
  }

  private arrange(
    topmost = this.layout.between(this.box.scrollTop, this.box.scrollTop + HEADING_PX + 1)[0] ?? 0,
  ): void {
    const sizes = this.groups.map((each) => each.keys.length);
    this.width = this.box.clientWidth;
    this.layout = new Layout(sizes, this.width || this.tilePx, this.tilePx);
    this.sheet.style.height = `${this.layout.height}px`;
    this.shown.clear();
    this.sheet.replaceChildren(
      ...this.groups.map((group, at) => {
        const heading = element("div", { className: "heading", ariaHidden: "true" }, group.title);
        heading.style.top = `${(this.layout.spans[at]?.top ?? 0) - HEADING_PX}px`;
        return heading;
      }),
    );
    this.scrollTo(topmost);
    this.render();
  }

  private render(): void {
    const [spare, top] = [SPARE_ROWS * this.layout.tileHeight, this.box.scrollTop];
    const wanted = new Set(this.layout.between(top - spare, top + this.box.clientHeight + spare));
    for (const [index, tile] of this.shown) if (!wanted.has(index) && this.shown.delete(index)) tile.remove();
    for (const index of wanted) {
      const tile = this.shown.get(index) ?? this.add(index);
      tile.ariaSelected = String(this.selected.has(index));
      tile.ariaDisabled = String(!this.takesAnswer(index));
      tile.classList.toggle("cursor", index === this.cursor);
    }
    this.box.setAttribute("aria-activedescendant", this.shown.get(this.cursor)?.id ?? "");
    this.onShown([...wanted].map((index) => this.keyAt(index)));
  }

  private fill(tile: HTMLElement, index: number): void {
    const face = this.faceOf(this.keyAt(index));
    if (face) fillTile(tile, face);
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
    this.fill(tile, index);
    this.shown.set(index, tile);
    return this.sheet.appendChild(tile);
  }
}
