/** Tells which findings are decided: outlined by somebody, or accepted or rejected under any version of the model. */
import { getArea, getCenter, getIntersectionArea } from "ol/extent";
import type { Finding, Shape } from "../shared/apiTypes";
import type { Classes } from "../shared/drawing/classes";
import type { IndexedShape, ShapeLayer } from "../shared/drawing/shapeLayer";
import type { Shapes } from "../shared/drawing/shapes";
import type { XY } from "../shared/geometry";
import { intersection, isArea, sizeOf } from "../shared/slide/clipping";
import { boxOf } from "../shared/slide/frame";
import type { Mark } from "./findingSet";

const DECIDED_SHARE = 0.5;
const DECIDED_SHARE_OF_BOX = 0.8;
/** An outline this many times a finding's size is about its surroundings, not about the finding. */
const MUCH_LARGER = 5;
/** A mark's box has single precision. */
const SAME_EDGE_PX = 0.05;

export class FindingDecisions {
  private cache = new WeakMap<Finding, boolean>();

  constructor(
    shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    shapes.onChange(() => {
      this.cache = new WeakMap();
    });
  }

  isDecided(finding: Finding): boolean {
    const decided = this.cache.get(finding) ?? this.isCovered(finding);
    this.cache.set(finding, decided);
    return decided;
  }

  /** Whether this very finding has been accepted or rejected. */
  isStored({ box }: Mark): boolean {
    const same = (other: number[]) => box.every((edge, side) => Math.abs(edge - (other[side] ?? 0)) < SAME_EDGE_PX);
    return this.layer.meeting(box).some((entry) => isDecision(entry.shape) && same(entry.box));
  }

  /** An estimate from the box alone. That is enough for a dot, because where it errs a shape marks the place. */
  seemsDecided({ box }: Mark): boolean {
    const near = this.layer.meeting(box);
    const size = getArea(box);
    if (!near.length) return false;
    const middle = getCenter(box) as XY;
    if (!size) return this.isDecidedAt(middle);
    return near.some((entry) => {
      const { kind, geometry } = entry.shape;
      if (kind !== "outline" || !isArea(geometry)) return false;
      if (sizeOf(geometry) > MUCH_LARGER * size) return this.encloses(entry, middle);
      return getIntersectionArea(box, entry.box) >= DECIDED_SHARE_OF_BOX * size;
    });
  }

  private isCovered({ geometry, point }: Finding): boolean {
    if (!isArea(geometry)) return this.isDecidedAt(point);
    let covered = 0;
    for (const entry of this.layer.meeting(boxOf(geometry))) {
      const { kind, geometry: drawn } = entry.shape;
      if (kind !== "outline" || !isArea(drawn)) continue;
      if (sizeOf(drawn) <= MUCH_LARGER * sizeOf(geometry)) {
        const shared = intersection(drawn, geometry);
        covered += shared ? sizeOf(shared) : 0;
      } else if (this.encloses(entry, point)) {
        return true;
      }
    }
    return covered > 0 && covered >= DECIDED_SHARE * sizeOf(geometry);
  }

  private isDecidedAt(point: XY): boolean {
    return this.layer.at(point, 1).some((shape) => this.isTargetOrDecision(shape));
  }

  private encloses(entry: IndexedShape, point: XY): boolean {
    return this.isTargetOrDecision(entry.shape) && this.layer.contains(entry, point);
  }

  private isTargetOrDecision(shape: Shape): boolean {
    return isDecision(shape) || (this.classes.get(shape.class_id)?.is_target ?? false);
  }
}

function isDecision({ model_version, origin }: Shape): boolean {
  return model_version !== null || origin === "rejected";
}
