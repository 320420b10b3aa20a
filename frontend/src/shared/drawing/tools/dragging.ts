/** Rectangle and reviewed region: tools defined by where a drag starts and ends. */

import type { Kind } from "../../apiTypes";
import type { Area, XY } from "../../geometry";
import { rectangle } from "../../slide/clipping";
import { screenRectangle } from "../../slide/orientation";
import { distance, type Pointer, type Tool, type ToolContext } from "./tool";

const SHORTEST_DRAG_PX = 4;

export class RectangleTool implements Tool {
  private start: Pointer | null = null;

  constructor(
    private readonly context: ToolContext,
    private readonly kind: Kind,
  ) {}

  down(pointer: Pointer): void {
    this.start = pointer;
  }

  drag({ at }: Pointer): void {
    if (this.start) this.context.sketch(this.between(this.start.at, at), this.start.mode);
  }

  up({ at, pixel }: Pointer): void {
    if (this.start && distance(this.start.pixel, pixel) > SHORTEST_DRAG_PX) {
      this.context.editor.draw(this.between(this.start.at, at), this.start.mode, this.kind);
    }
    this.end();
  }

  end(): void {
    this.start = null;
    this.context.sketch(null);
  }

  /** A box runs along the slide's edges, as files hold it. A region runs along the screen's, so she sees all of it. */
  private between(from: XY, to: XY): Area {
    return this.kind === "box" ? rectangle(from, to) : screenRectangle(from, to, this.context.slideMap.orientation);
  }
}
