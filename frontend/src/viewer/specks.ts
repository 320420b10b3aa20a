/** A crowd of findings as a picture with one pixel for each small square of the screen. */
import type { Box } from "../shared/geometry";

/** A large odd number, for hashing. */
const SHUFFLE = 2654435761;
const TARGET_RANK = 0x8000;

export class Specks {
  readonly columns: number;
  readonly pixels: Uint32Array<ArrayBuffer>;
  /** What the picture covers. Its squares are fixed to the slide, so that nothing flickers after panning. */
  readonly box: Box;
  private readonly rows: number;
  private readonly ranks: Uint16Array;

  /** `side` is that of a square, in level-0 pixels. */
  constructor(
    [x0, y0, x1, y1]: Box,
    private readonly side: number,
  ) {
    const left = Math.floor(x0 / side) * side;
    const top = Math.floor(y0 / side) * side;
    this.columns = Math.floor((x1 - left) / side) + 1;
    this.rows = Math.floor((y1 - top) / side) + 1;
    this.box = [left, top, left + this.columns * side, top + this.rows * side];
    this.pixels = new Uint32Array(this.columns * this.rows);
    this.ranks = new Uint16Array(this.columns * this.rows);
  }

  /** A target wins its square. Among the others the id draws lots, so that each class keeps its share of the picture. */
  add(x: number, y: number, id: number, pixel: number, isTarget: boolean): void {
    const column = Math.floor((x - this.box[0]) / this.side);
    const row = Math.floor((y - this.box[1]) / this.side);
    if (column < 0 || column >= this.columns || row < 0 || row >= this.rows) return;
    const square = row * this.columns + column;
    const rank = lotOf(id) + (isTarget ? TARGET_RANK : 0);
    if (rank < (this.ranks[square] ?? 0)) return;
    this.ranks[square] = rank;
    this.pixels[square] = pixel;
  }
}

/** A number below `TARGET_RANK` that shows no pattern, even where the ids do. */
function lotOf(id: number): number {
  const mixed = Math.imul(id, SHUFFLE);
  return Math.imul(mixed ^ (mixed >>> 15), SHUFFLE) >>> 17;
}
