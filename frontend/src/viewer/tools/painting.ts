/** Brush, eraser and wand: tools that gather an area for as long as they are pressed. */
import { simplified, swept, union } from "../clipping";
import type { Mode } from "../editor";
import { flip } from "../frame";
import type { Area, XY } from "../types";
import { similarArea } from "./floodFill";
import type { Pointer, Tool, Workbench } from "./tool";

/** What one movement of the tip, from `from` to the pointer, covers. */
type Dab = (bench: Workbench, from: XY, pointer: Pointer) => Area | null;

export const brushDab: Dab = (bench, from, { at }) => swept([from, at], bench.radius() * bench.slideMap.scale);

export const wandDab: Dab = (bench, _from, { pixel }) => {
  const radius = Math.round(bench.radius());
  const pixels = bench.slideMap.pixelsAround(pixel, radius);
  if (!pixels) return null;
  const [left = 0, top = 0] = pixel.map((value) => value - radius);
  const toSlide = ([x = 0, y = 0]: number[]) => flip(bench.slideMap.map.getCoordinateFromPixel([left + x, top + y]));
  const coordinates = similarArea(pixels).map((polygon) => polygon.map((ring) => ring.map(toSlide)));
  return { type: "MultiPolygon", coordinates };
};

export class PaintingTool implements Tool {
  readonly sized = true;
  private stroke: { area: Area | null; start: XY; last: XY; mode: Mode } | null = null;

  constructor(
    private readonly bench: Workbench,
    private readonly dab: Dab,
    private readonly fixedMode?: Mode,
  ) {}

  down(pointer: Pointer): void {
    this.stroke = { area: null, start: pointer.at, last: pointer.at, mode: this.fixedMode ?? pointer.mode };
    this.drag(pointer);
  }

  drag(pointer: Pointer): void {
    if (!this.stroke) return;
    this.stroke.area = union(this.stroke.area, this.dab(this.bench, this.stroke.last, pointer));
    this.stroke.last = pointer.at;
    this.bench.sketch(this.stroke.area, this.stroke.mode);
  }

  up(): void {
    this.end(true);
  }

  end(keep: boolean): void {
    if (keep && this.stroke?.area) {
      const { area, mode, start } = this.stroke;
      this.bench.editor.draw(simplified(area, 0.5 * this.bench.slideMap.scale), mode, "outline", start);
    }
    this.stroke = null;
    this.bench.sketch(null);
  }
}
