/** What a finished stroke does to the shapes. */

import type { Kind, Shape } from "../apiTypes";
import type { Area, Geometry, SlideInfo, XY } from "../geometry";
import { difference, intersection, isArea, rectangle, union } from "../slide/clipping";
import { type Focus, showsPlane } from "../slide/focus";
import type { Classes } from "./classes";
import type { Ink, Joining, Outline } from "./joining";
import type { Messages } from "./messages";
import type { ReviewedRegions } from "./reviewedRegions";
import type { ShapeLayer } from "./shapeLayer";
import { type Change, type Shapes, stateOf } from "./shapes";
import { lengthOf } from "./sizes";

export type Mode = "new" | "add" | "erase";

/** What the editor needs of the shapes on the map. */
type Layer = Pick<ShapeLayer, "at" | "near" | "selected" | "selection"> & { focus: Pick<Focus, "plane"> };

export class Editor {
  private readonly slideArea: Area;

  constructor(
    private readonly slide: SlideInfo,
    private readonly shapes: Shapes,
    private readonly layer: Layer,
    private readonly classes: Classes,
    private readonly regions: ReviewedRegions,
    private readonly joining: Joining,
    private readonly messages: Messages,
  ) {
    this.slideArea = rectangle([0, 0], [slide.width, slide.height]);
  }

  get ink(): Ink {
    return { classId: this.classes.active.id, plane: this.layer.focus.plane };
  }

  /** `start` is where a brush began: inside an outline of the same class, it extends that outline. */
  draw(drawn: Area | null, mode: Mode, kind: Kind, start?: XY): void {
    const area = drawn && intersection(drawn, this.slideArea);
    if (!area) return;
    if (mode === "erase") {
      this.erase(area, kind, this.ink);
      return;
    }
    if (kind === "reviewed") {
      this.regions.mark(area, mode === "add");
      return;
    }
    if (kind === "outline") this.outline(area, mode, start);
    else if (kind === "measuring") this.measureIn(area, mode);
    else this.create(kind, area);
  }

  addPoint(coordinates: XY): void {
    if (this.isOnSlide(coordinates)) this.create("point", { type: "Point", coordinates });
  }

  /** It has no plane, because figures are made from all planes at once. */
  addMeasurement(kind: "distance" | "measuring", geometry: Geometry, name = ""): void {
    if (this.mayStore(geometry))
      this.layer.selection.follow(this.shapes.create({ kind, class_id: null, geometry, name }));
    else this.messages.toast("Both ends of a distance have to lie on the slide. Nothing was stored.");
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

  private outline(area: Area, mode: Mode, start?: XY): void {
    const { ink, joining, layer } = this;
    const pointedAt = mode === "add" ? [layer.selected] : start && layer.at(start);
    const extended = pointedAt?.find((shape) => shape && joining.mayExtend(shape, ink)) as Outline | undefined;
    const join = joining.join(area, ink, extended ? [extended] : [], joining.crossedBy(area, ink));
    if (join.addsNothing) this.messages.toast(`That is already outlined as ${this.classes.nameOf(ink.classId)}.`);
    else this.shapes.join([join]);
    layer.selection.follow(join.id);
  }

  private measureIn(area: Area, mode: Mode): void {
    const { selected } = this.layer;
    if (
      mode === "add" &&
      selected?.kind === "measuring" &&
      isArea(selected.geometry) &&
      !this.shapes.whyLocked(selected.id)
    ) {
      this.shapes.update(selected, { geometry: union(selected.geometry, area) ?? area });
      this.layer.selection.follow(selected.id);
    } else {
      this.addMeasurement("measuring", area);
    }
  }

  private create(kind: Kind, geometry: Geometry): void {
    const id = this.shapes.create({ kind, class_id: this.classes.active.id, geometry, plane: this.layer.focus.plane });
    this.layer.selection.follow(id);
  }

  /** Erases from outlines of the ink's class; where it meets none, from the selected shape. */
  erase(area: Area, kind: Kind, { classId, plane }: Ink): void {
    const shown = this.layer.near(area).filter((shape) => !this.layer.selection.hiding.hides(shape));
    const met = shown.filter(({ geometry }) => isArea(geometry) && intersection(geometry, area));
    const isRegion = kind === "reviewed" || kind === "measuring";
    const erasable = met.filter(
      (shape) => showsPlane(plane, shape.plane) && shape.kind === (isRegion ? kind : "outline"),
    );
    const selected = erasable.filter((shape) => shape.id === this.layer.selected?.id);
    const ofActiveClass = erasable.filter((shape) => isRegion || shape.class_id === classId);
    const wanted = ofActiveClass.length ? ofActiveClass : selected;
    const free = wanted.filter(({ id }) => !this.shapes.whyLocked(id));
    // If none is free, applying the changes says why.
    const chosen = free.length ? free : wanted;
    const changes = chosen.map((shape): Change => {
      const geometry = difference(shape.geometry as Area, area);
      return [shape.id, { ...stateOf(shape), ...(geometry ? { geometry } : { deleted: true }) }];
    });
    if (changes.length) this.shapes.apply(changes);
    else if (erasable.length)
      this.messages.toast(`No ${this.classes.nameOf(classId)} there. To erase another class, choose it first.`);
  }
}
