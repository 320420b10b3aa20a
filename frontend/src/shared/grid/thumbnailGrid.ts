/** A scrolling grid with a cursor and a selection. Only what is in view is in the page, however many there are. */
import "../../styles/grid.css";
import { byId, element } from "../dom";
import { GridLayout, HEADING_PX } from "./layout";
import { Pictures } from "./pictures";
import { fillTile, type TileContent } from "./tile";

const SPARE_ROWS = 2;
const SMALLEST_PX = 72;
const LARGEST_PX = 360;
const STORAGE_KEY = "coverslip-tile-px";

interface Group {
  title: string;
  keys: string[];
}

/** Its markup is in the template `gallery/_grid.html`. */
export class ThumbnailGrid {
  keys: string[] = [];
  readonly selected = new Set<number>();
  onChange: () => void = () => {};
  onShown: (keys: string[]) => void = () => {};
  private groups: Group[] = [];
  private layout = new GridLayout([], 1, 1);
  private cursor = 0;
  private anchor = 0;
  private width = 0;
  private tilePx = Number(localStorage.getItem(STORAGE_KEY)) || 140;
  private readonly answered = new Set<string>();
  private readonly pictures = new Pictures();
  private readonly shown = new Map<number, HTMLElement>();
  private readonly viewport = byId("grid");
  private readonly surface = element("div", { role: "presentation" });

  /** With `answerOnce`, a tile takes no second answer until it is reopened. */
  constructor(
    private readonly contentOf: (key: string) => TileContent | undefined,
    private readonly options = { answerOnce: false },
  ) {
    this.viewport.append(this.surface);
    this.viewport.addEventListener("scroll", () => this.render());
    const observer = new ResizeObserver(() => {
      if (this.viewport.clientWidth === this.width) this.render();
      else this.arrange();
    });
    observer.observe(this.viewport);
  }

  show(groups: Group[]): void {
    this.groups = groups;
    this.keys = groups.flatMap((group) => group.keys);
    this.cursor = 0;
    this.anchor = 0;
    this.selected.clear();
    this.answered.clear();
    this.arrange(0);
    this.changed();
    this.focus();
  }

  get waiting(): number {
    return this.keys.length - this.answered.size;
  }

  /** Marks the selection, or else the tile under the cursor, as answered. Returns the keys, and moves on. */
  answer(): string[] {
    const several = this.selected.size > 0;
    const meant = several ? [...this.selected].sort((one, other) => one - other) : [this.cursor];
    const keys = meant.filter((index) => this.takesAnswer(index)).map((index) => this.keyAt(index));
    const objection = this.pictures.objection(keys);
    if (objection) this.showNotes(objection, "alert");
    if (objection || !keys.length) return [];
    for (const key of keys) this.answered.add(key);
    this.selected.clear();
    let next = (meant.at(-1) ?? 0) + 1;
    while (next < this.keys.length && !this.takesAnswer(next)) next++;
    // The answer reached the edge of the view, so the grid scrolls by a whole view.
    if (several && next < this.keys.length && !this.inView().includes(next)) this.scrollTo(next);
    this.moveTo(next);
    return keys;
  }

  /** Marks tiles as unanswered, after an undo or a failed request. */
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
    if (this.selected.has(index)) this.selected.delete(index);
    else if (this.takesAnswer(index)) this.selected.add(index);
    this.cursor = index;
    this.anchor = index;
    this.changed();
  }

  /** Selects only visible tiles, so that none is answered unseen, and leaves out those that were just answered. */
  selectInView(): void {
    for (const index of this.inView()) {
      if (!this.answered.has(this.keyAt(index))) this.selected.add(index);
    }
    this.changed();
  }

  selectNone(): void {
    this.selected.clear();
    this.changed();
  }

  zoom(factor: number): void {
    this.tilePx = Math.min(LARGEST_PX, Math.max(SMALLEST_PX, this.tilePx * factor));
    localStorage.setItem(STORAGE_KEY, String(this.tilePx));
    this.arrange();
  }

  toggleOutlines(): void {
    this.viewport.classList.toggle("plain");
  }

  open(): void {
    const content = this.contentOf(this.keyAt(this.cursor));
    if (content) window.open(content.link);
  }

  focus(): void {
    this.viewport.focus({ preventScroll: true });
  }

  repaint(): void {
    for (const [index, tile] of this.shown) this.fill(tile, index);
    this.changed();
  }

  private keyAt(index: number): string {
    return this.keys[index] ?? "";
  }

  private takesAnswer(index: number): boolean {
    return index < this.keys.length && !(this.options.answerOnce && this.answered.has(this.keyAt(index)));
  }

  private inView(): number[] {
    const top = this.viewport.scrollTop;
    const mostOfTile = this.layout.tileHeight * 0.8;
    return this.layout.between(top + mostOfTile, top + this.viewport.clientHeight - mostOfTile);
  }

  private scrollTo(index: number): void {
    this.viewport.scrollTop = this.layout.place(index).top - HEADING_PX;
  }

  /** Past the last tile there is no cursor, so that one key too many relabels nothing. */
  private moveTo(index: number, extending = false): void {
    this.cursor = Math.max(0, Math.min(index, this.keys.length));
    if (extending) this.selectRun();
    else this.anchor = this.cursor;
    const { top } = this.layout.place(Math.min(this.cursor, this.keys.length - 1));
    const lowest = top + this.layout.tileHeight * 1.3 - this.viewport.clientHeight;
    this.viewport.scrollTop = Math.min(Math.max(this.viewport.scrollTop, lowest), top - HEADING_PX);
    this.changed();
  }

  private selectRun(): void {
    const first = Math.min(this.anchor, this.cursor);
    const last = Math.max(this.anchor, this.cursor);
    for (let index = first; index <= last; index++) {
      if (this.takesAnswer(index)) this.selected.add(index);
    }
  }

  private changed(): void {
    this.render();
    this.showNotes(this.contentOf(this.keyAt(this.cursor))?.notes.join(" · ") ?? "");
    byId<HTMLButtonElement>("select-none").disabled = !this.selected.size;
    this.onChange();
  }

  private showNotes(text: string, role: "alert" | null = null): void {
    Object.assign(byId("notes"), { textContent: text, role });
  }

  private topmostTile(): number {
    const top = this.viewport.scrollTop;
    return this.layout.between(top, top + HEADING_PX + 1)[0] ?? 0;
  }

  private arrange(topmost = this.topmostTile()): void {
    const sizes = this.groups.map((group) => group.keys.length);
    this.width = this.viewport.clientWidth;
    this.layout = new GridLayout(sizes, this.width || this.tilePx, this.tilePx);
    this.surface.style.height = `${this.layout.height}px`;
    this.shown.clear();
    this.surface.replaceChildren(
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
    const spare = SPARE_ROWS * this.layout.tileHeight;
    const top = this.viewport.scrollTop;
    const wanted = new Set(this.layout.between(top - spare, top + this.viewport.clientHeight + spare));
    for (const [index, tile] of this.shown) {
      if (wanted.has(index)) continue;
      this.shown.delete(index);
      tile.remove();
    }
    for (const index of wanted) {
      const tile = this.shown.get(index) ?? this.add(index);
      tile.ariaSelected = String(this.selected.has(index));
      tile.ariaDisabled = String(!this.takesAnswer(index));
      tile.classList.toggle("cursor", index === this.cursor);
    }
    this.viewport.setAttribute("aria-activedescendant", this.shown.get(this.cursor)?.id ?? "");
    this.onShown([...wanted].map((index) => this.keyAt(index)));
  }

  private fill(tile: HTMLElement, index: number): void {
    const content = this.contentOf(this.keyAt(index));
    if (content) fillTile(tile, content);
    this.pictures.watch(tile, this.keyAt(index));
  }

  private add(index: number): HTMLElement {
    const { left, top } = this.layout.place(index);
    const { tileWidth, tileHeight } = this.layout;
    const tile = element("div", { className: "tile", role: "option", ariaLabel: "Loading", id: `tile-${index}` });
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
    return this.surface.appendChild(tile);
  }
}
