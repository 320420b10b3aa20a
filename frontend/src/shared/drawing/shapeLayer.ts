/** Shapes on the map, without the hidden ones, and with a single selected one ready for editing. */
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
import { type Appearance, styleFor } from "../slide/styles";
import { type Classes, takesClass } from "./classes";
import { measurementStyle } from "./measurementStyle";
import { isUnapproved } from "./ownership";
import { PaintedLayer } from "./paintedLayer";
import type { Selection } from "./selection";
import { APPROVAL_SIGNS, looksKey, looksOf, signPlace } from "./shapeLooks";
import type { Shapes } from "./shapes";
import { isMeasurement } from "./sizes";
import type { SlideCanvas } from "./slideCanvas";

export const WIDTH_PX = 1.5;
const SELECTED_WIDTH_PX = 3;
export const FILL = 0.4;
const LABEL_REACH_PX = 250;
const SELECTED_FILL = 0.25;
/** More numbers or signs than this would hide the slide. */
const MOST_CAPTIONS = 400;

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
  private readonly several = new PaintedLayer("selected-shapes", (canvas) => this.paintSelected(canvas));
  private paintedSelection: Shape[] = [];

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
    this.layer = new LayerGroup({ layers: [this.painted, this.several, measurementLayer, selectedLayer] });
    this.several.setVisible(false);
    let paintedAs = "";
    this.layer.on("change", () => {
      const appearances = JSON.stringify([this.filled, classes.list, focus.plane]);
      if (appearances === paintedAs) return;
      paintedAs = appearances;
      this.painted.repaint();
      this.several.repaint();
      selectedLayer.changed();
    });
    focus.onChange(() => this.layer.changed());
    shapes.onChange((ids) => this.redraw(ids));
    selection.onChange(() => this.showSelected());
    selection.hiding.onChange(() => this.painted.repaint());
  }

  /** `at`, `near` and `meeting` also give hidden shapes, which still settle findings. */
  shows(shape: Shape): boolean {
    return this.layer.getVisible() && !this.selection.hiding.hides(shape);
  }

  get mayEditSelected(): boolean {
    return !this.shapes.whyLocked(this.selected?.id ?? "");
  }

  get selected(): Shape | undefined {
    return this.selection.shape;
  }

  /** The distances and measuring regions. */
  get measurements(): Shape[] {
    return this.measured.getFeatures().map((feature) => feature.get("shape"));
  }

  private showSeveral(): void {
    const { all } = this.selection;
    const before = this.paintedSelection;
    if (all === before || (all.length === before.length && all.every(({ id }, at) => id === before[at]?.id))) return;
    if (all.length > 1) this.several.repaint();
    else if (before.length > 1) this.several.clear();
    this.paintedSelection = all;
    this.several.setVisible(all.length > 1);
  }

  private showSelected(): void {
    this.showSeveral();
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
    // After a change of many shapes, the server's answers must not have everything painted again for each.
    let looksDifferent = false;
    for (const id of new Set(ids)) {
      const shape = this.shapes.all.get(id);
      const before = this.entries.get(id);
      looksDifferent ||= paintingOf(before?.shape) !== paintingOf(shape);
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
    if (!looksDifferent) return;
    this.painted.repaint();
    this.several.repaint();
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
    const looks = looksOf(shape, this.classes, { width, inFocus: this.focus.shows(shape.plane) });
    return looks.flatMap((appearance) => styleFor(appearance, feature, scale));
  }

  private *paint(canvas: SlideCanvas): Iterator<void> {
    const { hiding } = this.selection;
    const shown = this.meeting(canvas.box).filter(({ shape }) => !isMeasurement(shape) && !hiding.hides(shape));
    // The largest first, so that nothing small is painted over.
    const span = ({ box: [x0, y0, x1, y1] }: IndexedShape) => x1 - x0 + y1 - y0;
    shown.sort((a, b) => span(b) - span(a));
    yield* this.draw(canvas, shown, WIDTH_PX, this.filled ? FILL : undefined);
    const captioned = shown.filter(({ shape }) => captionOf(shape));
    if (captioned.length > MOST_CAPTIONS) return;
    for (const { shape } of captioned) yield canvas.caption(signPlace(shape.geometry), captionOf(shape));
  }

  private *paintSelected(canvas: SlideCanvas): Iterator<void> {
    const selected = this.meeting(canvas.box).filter(({ shape }) => this.selection.has(shape.id));
    yield* this.draw(canvas, selected, SELECTED_WIDTH_PX, SELECTED_FILL);
  }

  private *draw(canvas: SlideCanvas, entries: IndexedShape[], width: number, fill?: number): Generator<void> {
    const known = new Map<string, Appearance[]>();
    for (const { shape, box } of entries) {
      const inFocus = this.focus.shows(shape.plane);
      const key = looksKey(shape, inFocus);
      const looks = known.get(key) ?? looksOf(shape, this.classes, { width, fill, inFocus });
      known.set(key, looks);
      for (const appearance of looks) yield canvas.draw(shape.geometry, box, appearance);
    }
  }
}

/** All that decides how a shape is painted, and whether it is hidden. */
function paintingOf(shape: Shape | undefined): string {
  if (!shape || shape.deleted) return "";
  return JSON.stringify([looksKey(shape, true), shape.plane, shape.author_id, shape.geometry]);
}

/** A point's plane, and the sign of a trainee's shape. */
function captionOf(shape: Shape): string {
  const plane = shape.kind === "point" && shape.plane !== null ? String(shape.plane + 1) : "";
  return isUnapproved(shape) ? plane + APPROVAL_SIGNS[shape.approval] : plane;
}

function onMap(entry: IndexedShape): MapGeometry {
  entry.onMap ??= toMap(entry.shape.geometry);
  return entry.onMap;
}
