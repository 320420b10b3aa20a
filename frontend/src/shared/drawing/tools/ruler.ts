/** The ruler: drag, or click each end. Between two clicks she can pan and zoom, to set the ends exactly. */
import type { LineString } from "geojson";
import type { XY } from "../../geometry";
import { distance, type Pointer, type Tool, type ToolContext } from "./tool";

/** More than a pen slides in a tap, or the hand moves in a double click. */
const SHORTEST_PX = 8;

export class Ruler implements Tool {
  private start: XY | null = null;
  private isFirstPress = false;

  /** `scale` gives level-0 pixels to a screen pixel. Without `keep`, the line only stays until the next one. */
  constructor(
    private readonly context: Pick<ToolContext, "sketch">,
    private readonly scale: () => number,
    private readonly keep?: (line: LineString) => void,
  ) {}

  down(pointer: Pointer): void {
    this.isFirstPress = this.start === null;
    this.start ??= pointer.at;
    this.hover(pointer);
  }

  drag(pointer: Pointer): void {
    this.hover(pointer);
  }

  hover({ at }: Pointer): void {
    if (!this.start) return;
    const isLine = this.reaches(this.start, at);
    this.context.sketch(isLine ? lineOf(this.start, at) : { type: "Point", coordinates: this.start });
  }

  up({ at }: Pointer): void {
    const { start } = this;
    if (!start || !this.reaches(start, at)) return;
    this.start = null;
    this.context.sketch(this.keep ? null : lineOf(start, at));
    this.keep?.(lineOf(start, at));
  }

  cancelPress(): void {
    if (this.isFirstPress) this.end();
  }

  key(key: string): boolean {
    if (key !== "Backspace" || !this.start) return false;
    this.end();
    return true;
  }

  end(): void {
    this.start = null;
    this.context.sketch(null);
  }

  private reaches(start: XY, end: XY): boolean {
    return distance(start, end) >= SHORTEST_PX * this.scale();
  }
}

function lineOf(start: XY, end: XY): LineString {
  return { type: "LineString", coordinates: [start, end] };
}
