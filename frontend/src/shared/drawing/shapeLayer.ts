/** Shapes on the map, with the selected one ready for editing. */
import Collection from "ol/Collection";
import { buffer } from "ol/extent";
import Feature, { type FeatureLike } from "ol/Feature";
import type MapGeometry from "ol/geom/Geometry";
import LayerGroup from "ol/layer/Group";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import RBush from "ol/structs/RBush";
import type { Style } from "ol/style";
import type { Shape } from "../apiTypes";
import type { Area, Box, XY } from "../geometry";
import { isArea, sizeOf } from "../slide/clipping";
import type { Focus } from "../slide/focus";
import { boxOf, flip, toMap } from "../slide/frame";
import { type Appearance, REJECTED_COLOUR, REVIEWED_COLOUR, styleFor } from "../slide/styles";
import { type Classes, takesClass } from "./classes";
import { measurementStyle } from "./measurementStyle";
import { PaintedLayer } from "./paintedLayer";
import type { Selection } from "./selection";
import type { Shapes } from "./shapes";
import { isMeasurement } from "./sizes";
import type { SlideCanvas } from "./slideCanvas";

const WIDTH_PX = 1.5;
const SELECTED_WIDTH_PX = 3;
const FILL = 0.4;
const LABEL_REACH_PX = 250;
/** More numbers than this would hide the slide. */
const MOST_NUMBERED_POINTS = 400;

export interface IndexedShape {
  shape: Shape;
  box: Box;
  /** Made only when a point is tested against it. */
  onMap?: MapGeometry;
}

export class ShapeLayer {
  /** Call its `changed` after changing `filled` or the classes. */
  readonly layer: LayerGroup;
  /** The selected shape's feature, for vertex editing. */
  readonly editable = new Collection<Feature>();
  filled = false;
  private readonly entries = new Map<string, IndexedShape>();
  private readonly index = new RBush<IndexedShape>();
  /** Distances and measuring regions, which are few and have labels. */
  private readonly measured = new VectorSource();
  private readonly painted = new PaintedLayer("painted-shapes", (canvas) => this.paint(canvas));

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    readonly selection: Selection,
    readonly focus: Focus,
    private readonly mpp: number | null,
  ) {
    const selectedLayer = new VectorLayer({
      source: new VectorSource({ features: this.editable }),
      style: (feature, scale) => this.styleOf(feature, scale, SELECTED_WIDTH_PX),
    });
    const measurementLayer = new VectorLayer({
      source: this.measured,
      renderBuffer: LABEL_REACH_PX,
      style: (feature, scale) => (feature.getId() === this.selected?.id ? [] : this.styleOf(feature, scale, WIDTH_PX)),
    });
    this.layer = new LayerGroup({ layers: [this.painted, measurementLayer, selectedLayer] });
    let paintedAs = "";
    this.layer.on("change", () => {
      const appearances = JSON.stringify([this.filled, classes.list, focus.plane]);
      if (appearances === paintedAs) return;
      paintedAs = appearances;
      this.painted.repaint();
      selectedLayer.changed();
    });
    focus.onChange(() => this.layer.changed());
    shapes.onChange((ids) => this.redraw(ids));
    selection.onChange(() => this.showSelected());
  }

  get selected(): Shape | undefined {
    return this.selection.shape;
  }

  /** The distances and measuring regions. */
  get measurements(): Shape[] {
    return this.measured.getFeatures().map((feature) => feature.get("shape"));
  }

  private showSelected(): void {
    const shape = this.selected;
    const feature = this.editable.getArray()[0];
    const before: Shape | undefined = feature?.get("shape");
    if (!shape || !feature || shape.id !== before?.id) {
      this.editable.clear();
      if (!this.measured.isEmpty()) this.measured.changed();
      if (shape) this.editable.push(new Feature({ geometry: toMap(shape.geometry), shape }));
    } else if (shape !== before) {
      feature.set("shape", shape);
      const moved = JSON.stringify(before.geometry) !== JSON.stringify(shape.geometry);
      if (moved && !feature.get("held")) feature.setGeometry(toMap(shape.geometry));
    }
  }

  /** The shapes at a point, smallest first. A reviewed or measuring region counts only at its edge. */
  at(point: XY, reach = 0): Shape[] {
    const [x, y] = flip(point);
    const near = this.meeting(buffer([...point, ...point], reach) as Box).filter((entry) => {
      const [closestX = 0, closestY = 0] = onMap(entry).getClosestPoint([x, y]);
      if (Math.hypot(closestX - x, closestY - y) < reach) return true;
      return takesClass(entry.shape) && this.contains(entry, point);
    });
    const size = ({ geometry }: Shape) => (isArea(geometry) ? sizeOf(geometry) : 0);
    return near.map(({ shape }) => shape).sort((a, b) => size(a) - size(b));
  }

  /** The shapes whose boxes meet the area's. */
  near(area: Area): Shape[] {
    return this.meeting(boxOf(area)).map(({ shape }) => shape);
  }

  meeting(box: Box): IndexedShape[] {
    return this.index.getInExtent(box);
  }

  contains(entry: IndexedShape, point: XY): boolean {
    return onMap(entry).intersectsCoordinate(flip(point));
  }

  private redraw(ids: string[]): void {
    const added: IndexedShape[] = [];
    for (const id of new Set(ids)) {
      const shape = this.shapes.all.get(id);
      const before = this.entries.get(id);
      if (before) this.index.remove(before);
      this.entries.delete(id);
      if (shape && !shape.deleted) added.push({ shape, box: boxOf(shape.geometry) });
      this.redrawMeasurement(id, shape);
    }
    for (const entry of added) this.entries.set(entry.shape.id, entry);
    this.index.load(
      added.map(({ box }) => box),
      added,
    );
    this.painted.repaint();
  }

  private redrawMeasurement(id: string, shape: Shape | undefined): void {
    const before = this.measured.getFeatureById(id);
    if (before) this.measured.removeFeature(before);
    if (!shape || shape.deleted || !isMeasurement(shape)) return;
    const feature = new Feature({ geometry: toMap(shape.geometry), shape });
    feature.setId(id);
    this.measured.addFeature(feature);
  }

  private styleOf(feature: FeatureLike, scale: number, width: number): Style[] {
    const shape: Shape = feature.get("shape");
    if (isMeasurement(shape)) return measurementStyle(feature, scale, { name: shape.name, width, mpp: this.mpp });
    return styleFor(this.appearanceOf(shape, width), feature, scale);
  }

  private *paint(canvas: SlideCanvas): Iterator<void> {
    const appearances = new Map<string, Appearance>();
    // The largest first, so that nothing small is painted over.
    const span = ({ box: [x0, y0, x1, y1] }: IndexedShape) => x1 - x0 + y1 - y0;
    const inView = this.meeting(canvas.box).sort((a, b) => span(b) - span(a));
    for (const { shape, box } of inView) {
      if (isMeasurement(shape)) continue;
      const inFocus = this.focus.shows(shape.plane);
      const key = `${shape.kind === "reviewed" ? shape.kind : shape.class_id} ${inFocus}`;
      const fill = this.filled && inFocus && shape.kind !== "reviewed" ? FILL : undefined;
      const appearance = appearances.get(key) ?? { ...this.appearanceOf(shape, WIDTH_PX), fill };
      appearances.set(key, appearance);
      yield canvas.draw(shape.geometry, box, appearance);
    }
    const points = inView.filter(({ shape }) => shape.kind === "point" && shape.plane !== null);
    if (points.length > MOST_NUMBERED_POINTS) return;
    for (const { shape, box } of points) yield canvas.caption(box, String((shape.plane ?? 0) + 1));
  }

  private appearanceOf({ kind, class_id, plane }: Shape, width: number): Appearance {
    if (kind === "reviewed") return { colour: REVIEWED_COLOUR, width: width + 0.5, dash: [10, 7] };
    const colour = this.classes.get(class_id)?.colour ?? REJECTED_COLOUR;
    // Faint rather than hidden, or the same cell would be outlined again on the next plane.
    if (!this.focus.shows(plane)) return { colour, width: width / 2, dash: [1, 7], hollow: true };
    return { colour, width, dash: class_id === null ? [2, 5] : undefined };
  }
}

function onMap(entry: IndexedShape): MapGeometry {
  entry.onMap ??= toMap(entry.shape.geometry);
  return entry.onMap;
}
