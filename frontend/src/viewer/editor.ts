/** What a finished stroke does to the shapes. */
import type { Classes } from "./classes";
import { difference, intersection, isArea, rectangle, union } from "./clipping";
import { toast } from "./messages";
import type { ShapeLayer } from "./shapeLayer";
import { type Change, type Shapes, stateOf } from "./shapes";
import type { Area, Geometry, Kind, Shape, SlideInfo, XY } from "./types";

export type Mode = "new" | "add" | "erase";

export class Editor {
  private readonly slideArea: Area;

  constructor(
    private readonly slide: SlideInfo,
    private readonly shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    this.slideArea = rectangle([0, 0], [slide.width, slide.height]);
  }

  /** `start` is where a brush began: inside an outline of the same class, it extends that outline. */
  draw(drawn: Area | null, mode: Mode, kind: Kind, start?: XY): void {
    const area = drawn && intersection(drawn, this.slideArea);
    if (!area) return;
    if (mode === "erase") {
      this.erase(area, kind);
      return;
    }
    const own = (shape: Shape) => shape.kind === "outline" && shape.class_id === this.classes.active.id;
    const extended = mode === "add" ? this.layer.selected : start && this.layer.at(start).find(own);
    const fits = extended && (extended.kind === "reviewed") === (kind === "reviewed");
    if (fits && extended.kind !== "box" && isArea(extended.geometry)) {
      this.shapes.update(extended, { geometry: union(extended.geometry, area) ?? area });
      this.layer.select(extended.id);
    } else {
      this.create(kind, area);
    }
  }

  addPoint(coordinates: XY): void {
    if (this.isOnSlide(coordinates)) this.create("point", { type: "Point", coordinates });
  }

  markReviewed([x0, y0, x1, y1]: [number, number, number, number]): void {
    this.draw(rectangle([x0, y0], [x1, y1]), "new", "reviewed");
    toast("Marked as reviewed: whatever is not outlined in here now counts as background.");
  }

  /** After vertex editing. An edit that would leave nothing on the slide is dropped. */
  reshape(shape: Shape, edited: Geometry): void {
    const geometry = isArea(edited) ? intersection(edited, this.slideArea) : edited;
    if (geometry && (geometry.type !== "Point" || this.isOnSlide(geometry.coordinates))) {
      this.shapes.update(shape, { geometry });
    }
  }

  private isOnSlide([x = 0, y = 0]: number[]): boolean {
    return x >= 0 && y >= 0 && x <= this.slide.width && y <= this.slide.height;
  }

  private create(kind: Kind, geometry: Geometry): void {
    const class_id = kind === "reviewed" ? null : this.classes.active.id;
    this.layer.select(this.shapes.create({ kind, class_id, geometry }));
  }

  /** Erases from outlines of the class in hand; where it meets none, from the selected shape or else the smallest. */
  private erase(area: Area, kind: Kind): void {
    const met = this.layer.near(area).filter(({ geometry }) => isArea(geometry) && intersection(geometry, area));
    const erasable = met.filter((shape) => shape.kind === (kind === "reviewed" ? "reviewed" : "outline"));
    const selected = erasable.filter((shape) => shape.id === this.layer.selected?.id);
    const inHand = erasable.filter((shape) => shape.class_id === this.classes.active.id);
    const chosen = inHand.length ? inHand : selected.length ? selected : erasable.slice(0, 1);
    const changes = chosen.map((shape): Change => {
      const geometry = difference(shape.geometry as Area, area);
      return [shape.id, { ...stateOf(shape), ...(geometry ? { geometry } : { deleted: true }) }];
    });
    if (changes.length) this.shapes.apply(changes);
  }
}
