/** Brush, eraser and wand: tools that gather an area for as long as they are pressed. */

import type { Area, XY } from "../../geometry";
import { simplified, swept, union } from "../../slide/clipping";
import { flip } from "../../slide/frame";
import type { Mode } from "../editor";
import { similarArea } from "./floodFill";
import type { Pointer, Tool, ToolContext } from "./tool";

/** What one movement of the tip, from `from` to the pointer, covers. */
type Dab = (context: ToolContext, from: XY, pointer: Pointer) => Area | null;

export const brushDab: Dab = (context, from, { at }) => swept([from, at], context.radius() * context.slideMap.scale);

export const wandDab: Dab = (context, _from, { pixel }) => {
  const radius = Math.round(context.radius());
  const pixels = context.slideMap.pixelsAround(pixel, radius);
  if (!pixels) return null;
  const [left = 0, top = 0] = pixel.map((value) => value - radius);
  const toSlide = ([x = 0, y = 0]: number[]) => flip(context.slideMap.map.getCoordinateFromPixel([left + x, top + y]));
  const coordinates = similarArea(pixels).map((polygon) => polygon.map((ring) => ring.map(toSlide)));
  return { type: "MultiPolygon", coordinates };
};

export class PaintingTool implements Tool {
  readonly sized = true;
  private stroke: { area: Area | null; start: XY; last: XY; mode: Mode } | null = null;

  constructor(
    private readonly context: ToolContext,
    private readonly dab: Dab,
    private readonly fixedMode?: Mode,
  ) {}

  down(pointer: Pointer): void {
    this.stroke = { area: null, start: pointer.at, last: pointer.at, mode: this.fixedMode ?? pointer.mode };
    this.drag(pointer);
  }

  drag(pointer: Pointer): void {
    if (!this.stroke) return;
    this.stroke.area = union(this.stroke.area, this.dab(this.context, this.stroke.last, pointer));
    this.stroke.last = pointer.at;
    this.context.sketch(this.stroke.area, this.stroke.mode);
  }

  up(): void {
    this.end(true);
  }

  end(keep: boolean): void {
    if (keep && this.stroke?.area) {
      const { area, mode, start } = this.stroke;
      this.context.editor.draw(simplified(area, 0.5 * this.context.slideMap.scale), mode, "outline", start);
    }
    this.stroke = null;
    this.context.sketch(null);
  }
}
