import { byId } from "../../shared/dom";
import { enclosed } from "../clipping";
import type { Mode } from "../editor";
import { REACH_PX } from "../reach";
import type { XY } from "../types";
import { distance, type Pointer, type Tool, type Workbench } from "./tool";

const SAME_SPOT_PX = 6;
const FREEHAND_FROM_PX = 8;

/** Click for vertices, drag for freehand. An outline drawn in one drag closes when she lets go. */
export class PolygonTool implements Tool {
  private points: XY[] = [];
  private mode: Mode = "new";
  private pressed: number[] = [];
  private freehand = false;
  private pointsBeforePress = 0;

  constructor(private readonly bench: Workbench) {
    byId("close-polygon").onclick = () => this.end(true);
    byId("take-back-vertex").onclick = () => this.key("Backspace");
    byId("drop-polygon").onclick = () => this.end(false);
  }

  down({ at, pixel, mode }: Pointer): void {
    [this.pressed, this.freehand, this.pointsBeforePress] = [pixel, false, this.points.length];
    if (!this.points.length) this.mode = mode;
    const near = (point: XY | undefined, px: number) => point && distance(point, at) < px * this.bench.slideMap.scale;
    // A click on the first vertex, or a double click, closes it.
    const closes = near(this.points[0], REACH_PX.vertex) || near(this.points.at(-1), SAME_SPOT_PX);
    if (this.points.length > 2 && closes) this.end(true);
    else this.add(at);
  }

  drag({ at, pixel }: Pointer): void {
    this.freehand ||= distance(pixel, this.pressed) > FREEHAND_FROM_PX;
    if (this.freehand && this.points.length) this.add(at);
  }

  up(): void {
    if (this.freehand && !this.pointsBeforePress) this.end(true);
    else this.offerButtons();
  }

  cancelPress(): void {
    this.points = this.points.slice(0, this.pointsBeforePress);
    this.show(this.points);
  }

  hover({ at }: Pointer): void {
    if (this.points.length) this.show([...this.points, at]);
  }

  key(key: string): boolean {
    if (!this.points.length || !["Enter", "Backspace"].includes(key)) return false;
    if (key === "Enter") this.end(true);
    else this.points.pop();
    this.show(this.points);
    this.offerButtons();
    return true;
  }

  end(keep: boolean): void {
    const tolerance = this.freehand ? 0.4 * this.bench.slideMap.scale : 0;
    if (keep && this.points.length > 2) this.bench.editor.draw(enclosed(this.points, tolerance), this.mode, "outline");
    this.points = [];
    this.bench.sketch(null);
    this.offerButtons();
  }

  private offerButtons(): void {
    byId("open-polygon").hidden = !this.points.length;
    byId<HTMLButtonElement>("close-polygon").disabled = this.points.length < 3;
    // The first vertex has settled the mode.
    for (const each of document.querySelectorAll<HTMLButtonElement>("[data-mode]"))
      each.disabled = this.points.length > 0;
  }

  private add(point: XY): void {
    this.points.push(point);
    this.show(this.points);
  }

  private show(points: XY[]): void {
    this.bench.sketch(points.length ? { type: "LineString", coordinates: points } : null, this.mode);
  }
}
