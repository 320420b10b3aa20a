import type { Kind } from "../../apiTypes";
import { byId } from "../../dom";
import type { XY } from "../../geometry";
import { enclosed } from "../../slide/clipping";
import { REACH_PX } from "../../slide/pointerTolerance";
import type { Mode } from "../editor";
import { distance, type Pointer, type Tool, type ToolContext } from "./tool";

const DOUBLE_CLICK_PX = 6;
const FREEHAND_FROM_PX = 8;

/** Click for vertices, drag for freehand. An outline drawn in one drag closes on release. */
export class PolygonTool implements Tool {
  private points: XY[] = [];
  private mode: Mode = "new";
  private pressed: number[] = [];
  private freehand = false;
  private pointsBeforePress = 0;

  constructor(
    private readonly context: ToolContext,
    private readonly kind: Kind,
  ) {}

  down({ at, pixel, mode }: Pointer): void {
    this.pressed = pixel;
    this.freehand = false;
    this.pointsBeforePress = this.points.length;
    if (!this.points.length) this.mode = mode;
    const near = (point: XY | undefined, px: number) => point && distance(point, at) < px * this.context.slideMap.scale;
    // A click on the first vertex, or a double click, closes it.
    const closes = near(this.points[0], REACH_PX.vertex) || near(this.points.at(-1), DOUBLE_CLICK_PX);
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
    const tolerance = this.freehand ? 0.4 * this.context.slideMap.scale : 0;
    if (keep && this.points.length > 2)
      this.context.editor.draw(enclosed(this.points, tolerance), this.mode, this.kind);
    this.points = [];
    this.context.sketch(null);
    this.offerButtons();
  }

  private offerButtons(): void {
    byId("close-polygon").onclick = () => this.end(true);
    byId("take-back-vertex").onclick = () => this.key("Backspace");
    byId("drop-polygon").onclick = () => this.end(false);
    byId("open-polygon").hidden = !this.points.length;
    byId<HTMLButtonElement>("close-polygon").disabled = this.points.length < 3;
    // The mode cannot change after the first vertex.
    for (const control of document.querySelectorAll<HTMLButtonElement>("[data-mode]"))
      control.disabled = this.points.length > 0;
  }

  private add(point: XY): void {
    this.points.push(point);
    this.show(this.points);
  }

  private show(points: XY[]): void {
    this.context.sketch(points.length ? { type: "LineString", coordinates: points } : null, this.mode);
  }
}
