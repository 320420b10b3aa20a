/** Findings without their outlines. Half a million stay as the bytes that the server sent, and never become objects. */
import type { Box } from "../shared/geometry";

/** A row's 32-bit words, as `marks/?with_class=true` sends them. */
const ID_LOW = 0;
const ID_HIGH = 1;
const X0 = 2;
const Y0 = 3;
const X1 = 4;
const Y1 = 5;
const SCORE = 6;
const FAINT = 7;
const CLASS = 8;
const WORDS = 9;

/** One finding without its outline. */
export interface Mark {
  id: number;
  box: Box;
  score: number;
  faint: boolean;
  classId: number;
}

/** It is replaced, never changed. The server sends the most confident first. */
export class MarkTable {
  readonly length: number;
  private readonly integers: Uint32Array;
  private readonly floats: Float32Array;

  constructor(bytes = new ArrayBuffer(0)) {
    this.integers = new Uint32Array(bytes);
    this.floats = new Float32Array(bytes);
    this.length = this.integers.length / WORDS;
  }

  id(row: number): number {
    return this.integer(row, ID_LOW) + this.integer(row, ID_HIGH) * 2 ** 32;
  }

  /** The middle of its box, as is `y`. */
  x(row: number): number {
    return (this.float(row, X0) + this.float(row, X1)) / 2;
  }

  y(row: number): number {
    return (this.float(row, Y0) + this.float(row, Y1)) / 2;
  }

  /** The longer side of its box, which is 0 for a point. */
  span(row: number): number {
    return Math.max(this.float(row, X1) - this.float(row, X0), this.float(row, Y1) - this.float(row, Y0));
  }

  score(row: number): number {
    return this.float(row, SCORE);
  }

  isFaint(row: number): boolean {
    return this.integer(row, FAINT) !== 0;
  }

  classId(row: number): number {
    return this.integer(row, CLASS);
  }

  at(row: number): Mark {
    return {
      id: this.id(row),
      box: [this.float(row, X0), this.float(row, Y0), this.float(row, X1), this.float(row, Y1)],
      score: this.score(row),
      faint: this.isFaint(row),
      classId: this.classId(row),
    };
  }

  get lastId(): number {
    let last = 0;
    for (let row = 0; row < this.length; row++) last = Math.max(last, this.id(row));
    return last;
  }

  get classIds(): Set<number> {
    const ids = new Set<number>();
    for (let row = 0; row < this.length; row++) ids.add(this.classId(row));
    return ids;
  }

  /** It looks at every row. That takes a few milliseconds for half a million, and so needs no index. */
  rowsMeeting([x0, y0, x1, y1]: Box): Uint32Array {
    const rows = new Uint32Array(this.length);
    let count = 0;
    for (let row = 0; row < this.length; row++) {
      if (this.float(row, X0) > x1 || this.float(row, X1) < x0) continue;
      if (this.float(row, Y0) <= y1 && this.float(row, Y1) >= y0) rows[count++] = row;
    }
    return rows.subarray(0, count);
  }

  rowsWhere(test: (row: number) => boolean): Uint32Array {
    const rows = new Uint32Array(this.length);
    let count = 0;
    for (let row = 0; row < this.length; row++) {
      if (test(row)) rows[count++] = row;
    }
    return rows.subarray(0, count);
  }

  filter(test: (row: number) => boolean): MarkTable {
    const rows = this.rowsWhere(test);
    return rows.length === this.length ? this : this.select(rows);
  }

  /** These rows, in this order. */
  select(rows: ArrayLike<number>): MarkTable {
    const selected = MarkTable.blank(rows.length);
    for (let place = 0; place < rows.length; place++) selected.copyRow(place, this, rows[place] ?? 0);
    return selected;
  }

  /** The rows of both tables, most confident first if each of them is. */
  merged(other: MarkTable): MarkTable {
    const merged = MarkTable.blank(this.length + other.length);
    let own = 0;
    let theirs = 0;
    for (let place = 0; place < merged.length; place++) {
      const ownIsNext = theirs === other.length || (own < this.length && this.score(own) >= other.score(theirs));
      if (ownIsNext) merged.copyRow(place, this, own++);
      else merged.copyRow(place, other, theirs++);
    }
    return merged;
  }

  private static blank(length: number): MarkTable {
    return new MarkTable(new ArrayBuffer(length * WORDS * Uint32Array.BYTES_PER_ELEMENT));
  }

  private copyRow(place: number, source: MarkTable, row: number): void {
    for (let word = 0; word < WORDS; word++) this.integers[place * WORDS + word] = source.integer(row, word);
  }

  private integer(row: number, word: number): number {
    return this.integers[row * WORDS + word] ?? 0;
  }

  private float(row: number, word: number): number {
    return this.floats[row * WORDS + word] ?? 0;
  }
}
