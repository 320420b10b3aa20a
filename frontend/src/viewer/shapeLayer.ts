/** Shapes on the map, and which of them is selected. */
import Collection from "ol/Collection";
import { buffer } from "ol/extent";
import Feature, { type FeatureLike } from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import type { Style } from "ol/style";
import type { Classes } from "./classes";
import { isArea, sizeOf } from "./clipping";
import { flip, toMap } from "./frame";
import type { Shapes } from "./shapes";
import { REJECTED_COLOUR, REVIEWED_COLOUR, styleFor } from "./styles";
import type { Area, Shape, XY } from "./types";

export class ShapeLayer {
  readonly source = new VectorSource();
  readonly layer: VectorLayer;
  /** The selected shape's feature, for vertex editing. */
  readonly editable = new Collection<Feature>();
  filled = false;
  onSelect: () => void = () => {};
  private selectedId: string | null = null;

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
  ) {
    this.layer = new VectorLayer({ source: this.source, style: (feature, scale) => this.style(feature, scale) });
    shapes.onChange((ids) => this.redraw(ids));
  }

  get selected(): Shape | undefined {
    const shape = this.shapes.all.get(this.selectedId ?? "");
    return shape?.deleted ? undefined : shape;
  }

  select(id: string | null): void {
    this.selectedId = id;
    const feature = id === null ? null : this.source.getFeatureById(id);
    if (feature !== this.editable.getArray()[0]) {
      this.editable.clear();
      if (feature) this.editable.push(feature);
    }
    this.layer.changed();
    this.onSelect();
  }

  /** The shapes at a point, smallest first. A reviewed region counts only at its edge, as it lies under everything. */
  at(point: XY, reach = 0): Shape[] {
    const [x, y] = flip(point);
    const near = this.source.getFeaturesInExtent(buffer([x, y, x, y], reach)).filter((feature) => {
      const [closestX = 0, closestY = 0] = feature.getGeometry()?.getClosestPoint([x, y]) ?? [];
      if (Math.hypot(closestX - x, closestY - y) < reach) return true;
      return this.shapeOf(feature).kind !== "reviewed" && feature.getGeometry()?.intersectsCoordinate([x, y]);
    });
    const size = ({ geometry }: Shape) => (isArea(geometry) ? sizeOf(geometry) : 0);
    return near.map((feature) => this.shapeOf(feature)).sort((a, b) => size(a) - size(b));
  }

  /** The shapes whose boxes meet the area's. */
  near(area: Area): Shape[] {
    return this.source.getFeaturesInExtent(toMap(area).getExtent()).map((feature) => this.shapeOf(feature));
  }

  contains({ id }: Shape, point: XY): boolean {
    return this.source.getFeatureById(id)?.getGeometry()?.intersectsCoordinate(flip(point)) ?? false;
  }

  redraw(ids: string[]): void {
    const added: Feature[] = [];
    for (const id of new Set(ids)) {
      const [shape, feature] = [this.shapes.all.get(id), this.source.getFeatureById(id)];
      if (!shape || shape.deleted) {
        if (feature) this.source.removeFeature(feature);
      } else if (!feature) {
        added.push(new Feature({ geometry: toMap(shape.geometry), shape }));
        added.at(-1)?.setId(id);
      } else {
        const moved = JSON.stringify(this.shapeOf(feature).geometry) !== JSON.stringify(shape.geometry);
        feature.set("shape", shape);
        if (moved && !feature.get("held")) feature.setGeometry(toMap(shape.geometry));
      }
    }
    this.source.addFeatures(added);
    this.select(this.selectedId);
  }

  private shapeOf(feature: FeatureLike): Shape {
    return feature.get("shape");
  }

  private style(feature: FeatureLike, resolution: number): Style[] {
    const shape = this.shapeOf(feature);
    const selected = shape.id === this.selectedId;
    const width = selected ? 3 : 1.5;
    if (shape.kind === "reviewed") {
      return styleFor({ colour: REVIEWED_COLOUR, width: width + 0.5, dash: [10, 7] }, feature, resolution);
    }
    const colour = this.classes.get(shape.class_id)?.colour ?? REJECTED_COLOUR;
    const dash = shape.class_id === null ? [2, 5] : undefined;
    return styleFor({ colour, width, dash, fill: this.filled ? 0.4 : undefined }, feature, resolution);
  }
}
