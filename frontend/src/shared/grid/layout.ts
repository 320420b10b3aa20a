/** Where each tile and heading of a grouped grid lies, without any of them being in the page. */
export const HEADING_PX = 36;
const CAPTION_PX = 22;

interface Span {
  first: number;
  size: number;
  /** The top of the group's first row of tiles. */
  top: number;
}

export class GridLayout {
  readonly columns: number;
  readonly tileWidth: number;
  readonly tileHeight: number;
  readonly spans: Span[] = [];
  readonly height: number;
  readonly count: number;

  constructor(sizes: number[], width: number, wanted: number) {
    this.columns = Math.max(1, Math.floor(width / wanted));
    this.tileWidth = Math.floor(width / this.columns);
    this.tileHeight = this.tileWidth + CAPTION_PX;
    let first = 0;
    let top = 0;
    for (const size of sizes) {
      this.spans.push({ first, size, top: top + HEADING_PX });
      first += size;
      top += HEADING_PX + Math.ceil(size / this.columns) * this.tileHeight;
    }
    this.count = first;
    this.height = top;
  }

  place(index: number): { left: number; top: number } {
    const span = this.spans.findLast(({ first }) => first <= index) ?? { first: 0, top: 0 };
    const within = index - span.first;
    return {
      left: (within % this.columns) * this.tileWidth,
      top: span.top + Math.floor(within / this.columns) * this.tileHeight,
    };
  }

  /** The indices of the tiles that lie at least partly between two heights. */
  between(top: number, bottom: number): number[] {
    return this.spans.flatMap((span) => {
      const from = Math.max(0, Math.floor((top - span.top) / this.tileHeight) * this.columns);
      const to = Math.min(span.size, Math.ceil((bottom - span.top) / this.tileHeight) * this.columns);
      return Array.from({ length: Math.max(0, to - from) }, (_, step) => span.first + from + step);
    });
  }

  /** The tile in the next row up or down that is nearest to this one's column. */
  step(index: number, down: 1 | -1): number {
    const { left, top } = this.place(index);
    const near = this.between(top - this.tileHeight - HEADING_PX, top + 2 * this.tileHeight + HEADING_PX);
    const beyond = near.filter((other) => (this.place(other).top - top) * down > 0);
    const inNextRow = down > 0 ? beyond[0] : beyond.at(-1);
    const nearest = this.place(inNextRow ?? index).top;
    return beyond.findLast((other) => this.place(other).top === nearest && this.place(other).left <= left) ?? index;
  }
}
