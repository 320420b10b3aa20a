/** The point tool. Cells are marked as fast as she can click, but a double click marks one cell once. */
import type { XY } from "../../geometry";
import { distance, type Pointer, type Tool } from "./tool";

const DOUBLE_CLICK_MS = 500;
/** Less than a point's own radius, so that no neighbour which she can tell apart lies within it. */
const SAME_PLACE_PX = 3;

export class PointTool implements Tool {
  private last: { at: XY; time: number } | null = null;

  /** `scale` gives level-0 pixels to a screen pixel. */
  constructor(
    private readonly scale: () => number,
    private readonly add: (at: XY) => void,
  ) {}

  up({ at }: Pointer): void {
    const { last } = this;
    const time = performance.now();
    this.last = { at, time };
    const isSecondClick =
      last !== null && time - last.time < DOUBLE_CLICK_MS && distance(last.at, at) < SAME_PLACE_PX * this.scale();
    if (!isSecondClick) this.add(at);
  }

  end(): void {
    this.last = null;
  }
}
