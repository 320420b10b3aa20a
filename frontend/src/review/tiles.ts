/** A grid of pictures to choose from by mouse, pen or keyboard. */
import { element } from "../shared/dom";
import { outlinePicture } from "../shared/outlinePicture";
import type { Spot } from "../shared/spots";

export class Tile {
  readonly box: HTMLElement;
  readonly button: HTMLButtonElement;
  private readonly tag = element("span", { className: "tag", hidden: true });

  constructor(
    readonly spot: Spot,
    name: string,
  ) {
    const [{ picture, link }, drawing] = [spot.frame, outlinePicture(spot.frame, spot.geometry)];
    const caption = `${name} ${Math.round(100 * (spot.proposals[0]?.score ?? 0))}%`;
    const properties = { type: "button", title: spot.reason, ariaLabel: `${caption}. ${spot.reason}` } as const;
    this.button = element("button", properties, element("img", { src: picture, alt: "" }), drawing, this.tag);
    const open = element(
      "a",
      { href: link, target: "_blank", title: `See it on ${spot.slide_name}`, tabIndex: -1 },
      "Open",
    );
    this.box = element("div", { className: "tile" }, this.button, element("small", {}, caption), open);
    this.selected = false;
  }

  get selected(): boolean {
    return this.button.ariaPressed === "true";
  }

  set selected(on: boolean) {
    this.button.ariaPressed = String(on && !this.settled);
  }

  get settled(): boolean {
    return !this.tag.hidden;
  }

  /** It stays in its place, so that nothing moves under her hand. No text opens it again. */
  settle(text: string, style = ""): void {
    Object.assign(this.tag, { textContent: text, hidden: !text, className: `tag ${style}` });
    this.box.classList.toggle("settled", Boolean(text));
    this.selected = false;
  }
}

export class Grid {
  tiles: Tile[] = [];
  onSelect: () => void = () => {};
  private anchor = 0;

  constructor(private readonly box: HTMLElement) {}

  show(tiles: Tile[]): void {
    [this.tiles, this.anchor] = [tiles, 0];
    this.box.replaceChildren(...tiles.map((tile) => tile.box));
    tiles.forEach((tile, index) => {
      tile.button.onclick = ({ shiftKey }) => this.pick(index, shiftKey);
    });
    this.onSelect();
  }

  get open(): Tile[] {
    return this.tiles.filter((tile) => !tile.settled);
  }

  get selected(): Tile[] {
    return this.tiles.filter((tile) => tile.selected);
  }

  /** What an answer is about: the selection, or else the tile that the arrow keys have marked. */
  get meant(): Tile[] {
    return this.selected.length ? this.selected : this.open.filter((tile) => tile.button.matches(":focus-visible"));
  }

  selectAll(on = this.selected.length < this.open.length): void {
    for (const tile of this.tiles) tile.selected = on;
    this.onSelect();
  }

  move(right: number, down: number): void {
    const columns = getComputedStyle(this.box).gridTemplateColumns.split(" ").length;
    const now = this.tiles.findIndex((tile) => tile.button === document.activeElement);
    this.tiles[now < 0 ? 0 : now + right + down * columns]?.button.focus();
  }

  moveOnFrom(tile: Tile): void {
    const later = this.tiles.slice(this.tiles.indexOf(tile));
    (later.find((each) => !each.settled) ?? this.open[0])?.button.focus();
  }

  private pick(index: number, run: boolean): void {
    const [first, last] = run ? [Math.min(index, this.anchor), Math.max(index, this.anchor)] : [index, index];
    for (const tile of this.tiles.slice(first, last + 1)) tile.selected = run || !tile.selected;
    this.anchor = index;
    this.onSelect();
  }
}
