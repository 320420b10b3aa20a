/** What a finished stroke does to the shapes. */

import type { Kind, Shape } from "../apiTypes";
import type { Area, Geometry, SlideInfo, XY } from "../geometry";
import { difference, intersection, isArea, rectangle, union } from "../slide/clipping";
import type { Classes } from "./classes";
import { toast } from "./messages";
import type { ReviewedRegions } from "./reviewedRegions";
import type { ShapeLayer } from "./shapeLayer";
import { type Change, type Shapes, stateOf } from "./shapes";
import { lengthOf } from "./sizes";

export type Mode = "new" | "add" | "erase";

export class Editor {
  private readonly slideArea: Area;

  constructor(
    private readonly slide: SlideInfo,
    private readonly shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
    private readonly regions: ReviewedRegions,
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
    if (kind === "reviewed") {
      this.regions.mark(area, mode === "add");
      return;
    }
    const classId = kind === "measuring" ? null : this.classes.active.id;
    const alike = (shape: Shape) => shape.kind === kind && shape.class_id === classId && this.inFocus(shape);
    const extended = mode === "add" ? this.layer.selected : start && this.layer.at(start).find(alike);
    if (extended && alike(extended) && kind !== "box" && isArea(extended.geometry)) {
      this.shapes.update(extended, { geometry: union(extended.geometry, area) ?? area });
      this.layer.selection.follow(extended.id);
    } else if (kind === "measuring") {
      this.addMeasurement(kind, area);
    } else {
      this.create(kind, area);
    }
  }

  addPoint(coordinates: XY): void {
    if (this.isOnSlide(coordinates)) this.create("point", { type: "Point", coordinates });
  }

  /** It has no plane, because figures are made from all planes at once. */
  addMeasurement(kind: "distance" | "measuring", geometry: Geometry, name = ""): void {
    if (this.mayStore(geometry))
      this.layer.selection.follow(this.shapes.create({ kind, class_id: null, geometry, name }));
    else toast("Both ends of a distance have to lie on the slide. Nothing was stored.");
  }

  /** After vertex editing. An edit that would leave nothing on the slide is dropped. */
  reshape(shape: Shape, edited: Geometry): void {
    const geometry = isArea(edited) ? intersection(edited, this.slideArea) : edited;
    if (geometry && (shape.kind === "line" || this.mayStore(geometry))) this.shapes.update(shape, { geometry });
  }

  /** Areas are cut to the slide. A point or a distance cannot be. */
  private mayStore(geometry: Geometry): boolean {
    if (geometry.type === "Point") return this.isOnSlide(geometry.coordinates);
    if (geometry.type !== "LineString") return true;
    return lengthOf(geometry) > 0 && geometry.coordinates.every((end) => this.isOnSlide(end));
  }

  private isOnSlide([x = 0, y = 0]: number[]): boolean {
    return x >= 0 && y >= 0 && x <= this.slide.width && y <= this.slide.height;
  }

  private create(kind: Kind, geometry: Geometry): void {
    const id = this.shapes.create({ kind, class_id: this.classes.active.id, geometry, plane: this.layer.focus.plane });
    this.layer.selection.follow(id);
  }

  private inFocus({ plane }: Shape): boolean {
    return this.layer.focus.shows(plane);
  }

  /** Erases from outlines of the selected class; where it meets none, from the selected shape. */
  private erase(area: Area, kind: Kind): void {
    const met = this.layer.near(area).filter(({ geometry }) => isArea(geometry) && intersection(geometry, area));
    const isRegion = kind === "reviewed" || kind === "measuring";
    const erasable = met.filter((shape) => this.inFocus(shape) && shape.kind === (isRegion ? kind : "outline"));
    const selected = erasable.filter((shape) => shape.id === this.layer.selected?.id);
    const ofActiveClass = erasable.filter((shape) => isRegion || shape.class_id === this.classes.active.id);
    const chosen = ofActiveClass.length ? ofActiveClass : selected;
    const changes = chosen.map((shape): Change => {
      const geometry = difference(shape.geometry as Area, area);
      return [shape.id, { ...stateOf(shape), ...(geometry ? { geometry } : { deleted: true }) }];
    });
    if (changes.length) this.shapes.apply(changes);
    else if (erasable.length) toast(`No ${this.classes.active.name} there. To erase another class, choose it first.`);
  }
}
