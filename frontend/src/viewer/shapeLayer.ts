/** Shapes on the map, and which of them is selected. */
import Collection from "ol/Collection";
import { buffer } from "ol/extent";
import Feature from "ol/Feature";
import type MapGeometry from "ol/geom/Geometry";
import LayerGroup from "ol/layer/Group";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import RBush from "ol/structs/RBush";
import type { Classes } from "./classes";
import { isArea, sizeOf } from "./clipping";
import type { Focus } from "./focus";
import { boxOf, flip, toMap } from "./frame";
import { PaintedLayer } from "./paintedLayer";
import type { Shapes } from "./shapes";
import type { Sheet } from "./sheet";
import { type Look, REJECTED_COLOUR, REVIEWED_COLOUR, styleFor } from "./styles";
import type { Area, Box, Shape, XY } from "./types";

const WIDTH_PX = 1.5;
const SELECTED_WIDTH_PX = 3;
const FILL = 0.4;

export interface Placed {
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
  onSelect: () => void = () => {};
  private readonly placed = new Map<string, Placed>();
  private readonly index = new RBush<Placed>();
  private readonly painted = new PaintedLayer("painted-shapes", (sheet) => this.paint(sheet));
  private selectedId: string | null = null;

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    readonly focus: Focus,
  ) {
    const selection = new VectorLayer({
      source: new VectorSource({ features: this.editable }),
      style: (feature, scale) => styleFor(this.lookOf(feature.get("shape"), SELECTED_WIDTH_PX), feature, scale),
    });
    this.layer = new LayerGroup({ layers: [this.painted, selection] });
    let paintedAs = "";
    this.layer.on("change", () => {
      const looks = JSON.stringify([this.filled, classes.list, focus.plane]);
      if (looks === paintedAs) return;
      paintedAs = looks;
      this.painted.repaint();
      selection.changed();
    });
    focus.onChange(() => this.layer.changed());
    shapes.onChange((ids) => this.redraw(ids));
  }

  get selected(): Shape | undefined {
    const shape = this.shapes.all.get(this.selectedId ?? "");
    return shape?.deleted ? undefined : shape;
  }

  select(id: string | null): void {
    this.selectedId = id;
    const [shape, feature] = [this.selected, this.editable.getArray()[0]];
    const before: Shape | undefined = feature?.get("shape");
    if (!shape || !feature || shape.id !== before?.id) {
      this.editable.clear();
      if (shape) this.editable.push(new Feature({ geometry: toMap(shape.geometry), shape }));
    } else if (shape !== before) {
      feature.set("shape", shape);
      const moved = JSON.stringify(before.geometry) !== JSON.stringify(shape.geometry);
      if (moved && !feature.get("held")) feature.setGeometry(toMap(shape.geometry));
    }
    this.onSelect();
  }

  /** The shapes at a point, smallest first. A reviewed region counts only at its edge, as it lies under everything. */
  at(point: XY, reach = 0): Shape[] {
    const [x, y] = flip(point);
    const near = this.meeting(buffer([...point, ...point], reach) as Box).filter((placed) => {
      const [closestX = 0, closestY = 0] = onMap(placed).getClosestPoint([x, y]);
      if (Math.hypot(closestX - x, closestY - y) < reach) return true;
      return placed.shape.kind !== "reviewed" && this.contains(placed, point);
    });
    const size = ({ geometry }: Shape) => (isArea(geometry) ? sizeOf(geometry) : 0);
    return near.map(({ shape }) => shape).sort((a, b) => size(a) - size(b));
  }

  /** The shapes whose boxes meet the area's. */
  near(area: Area): Shape[] {
    return this.meeting(boxOf(area)).map(({ shape }) => shape);
  }

  meeting(box: Box): Placed[] {
    return this.index.getInExtent(box);
  }

  contains(placed: Placed, point: XY): boolean {
    return onMap(placed).intersectsCoordinate(flip(point));
  }

  private redraw(ids: string[]): void {
    const added: Placed[] = [];
    for (const id of new Set(ids)) {
      const [shape, before] = [this.shapes.all.get(id), this.placed.get(id)];
      if (before) this.index.remove(before);
      this.placed.delete(id);
      if (shape && !shape.deleted) added.push({ shape, box: boxOf(shape.geometry) });
    }
    for (const each of added) this.placed.set(each.shape.id, each);
    this.index.load(
      added.map(({ box }) => box),
      added,
    );
    this.painted.repaint();
    this.select(this.selectedId);
  }

  private *paint(sheet: Sheet): Iterator<void> {
    const looks = new Map<string, Look>();
    // The largest first, so that nothing small is painted over.
    const span = ({ box: [x0, y0, x1, y1] }: Placed) => x1 - x0 + y1 - y0;
    for (const { shape, box } of this.meeting(sheet.box).sort((a, b) => span(b) - span(a))) {
      const inFocus = this.focus.shows(shape.plane);
      const key = `${shape.kind === "reviewed" ? shape.kind : shape.class_id} ${inFocus}`;
      const fill = this.filled && inFocus && shape.kind !== "reviewed" ? FILL : undefined;
      const look = looks.get(key) ?? { ...this.lookOf(shape, WIDTH_PX), fill };
      looks.set(key, look);
      yield sheet.draw(shape.geometry, box, look);
    }
  }

  private lookOf({ kind, class_id, plane }: Shape, width: number): Look {
    if (kind === "reviewed") return { colour: REVIEWED_COLOUR, width: width + 0.5, dash: [10, 7] };
    const colour = this.classes.get(class_id)?.colour ?? REJECTED_COLOUR;
    // Faint rather than hidden, or she would outline the same cell again on the next plane.
    if (!this.focus.shows(plane)) return { colour, width: width / 2, dash: [1, 7] };
    return { colour, width, dash: class_id === null ? [2, 5] : undefined };
  }
}

function onMap(placed: Placed): MapGeometry {
  placed.onMap ??= toMap(placed.shape.geometry);
  return placed.onMap;
}
