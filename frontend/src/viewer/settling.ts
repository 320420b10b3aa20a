/** A finding is settled once somebody has said what is there, by outlining it or by deciding one of any version. */
import { getArea, getCenter, getIntersectionArea } from "ol/extent";
import type { Classes } from "./classes";
import { intersection, isArea, sizeOf } from "./clipping";
import type { Mark } from "./findingSet";
import { boxOf } from "./frame";
import type { Placed, ShapeLayer } from "./shapeLayer";
import type { Shapes } from "./shapes";
import type { Finding, Shape, XY } from "./types";

const SETTLED_SHARE = 0.5;
const SETTLED_SHARE_OF_BOX = 0.8;
/** An outline this many times a finding's size is about its surroundings, not about the finding. */
const MUCH_LARGER = 5;
/** A mark's box has single precision. */
const SAME_EDGE_PX = 0.05;

export class Settling {
  private known = new WeakMap<Finding, boolean>();

  constructor(
    shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    shapes.onChange(() => {
      this.known = new WeakMap();
    });
  }

  isSettled(finding: Finding): boolean {
    const settled = this.known.get(finding) ?? this.judge(finding);
    this.known.set(finding, settled);
    return settled;
  }

  /** This very finding has been accepted or rejected. */
  isStored({ box }: Mark): boolean {
    const same = (other: number[]) => box.every((edge, side) => Math.abs(edge - (other[side] ?? 0)) < SAME_EDGE_PX);
    return this.layer.meeting(box).some((placed) => isDecision(placed.shape) && same(placed.box));
  }

  /** Going by its box alone, which is good enough for a dot: wherever this errs, the shape marks the place. */
  seemsSettled({ box }: Mark): boolean {
    const [near, size] = [this.layer.meeting(box), getArea(box)];
    if (!near.length) return false;
    const middle = getCenter(box) as XY;
    if (!size) return this.isSettledAt(middle);
    return near.some((placed) => {
      const { kind, geometry } = placed.shape;
      if (kind !== "outline" || !isArea(geometry)) return false;
      if (sizeOf(geometry) > MUCH_LARGER * size) return this.encloses(placed, middle);
      return getIntersectionArea(box, placed.box) >= SETTLED_SHARE_OF_BOX * size;
    });
  }

  private judge({ geometry, point }: Finding): boolean {
    if (!isArea(geometry)) return this.isSettledAt(point);
    let covered = 0;
    for (const placed of this.layer.meeting(boxOf(geometry))) {
      const { kind, geometry: drawn } = placed.shape;
      if (kind !== "outline" || !isArea(drawn)) continue;
      if (sizeOf(drawn) <= MUCH_LARGER * sizeOf(geometry)) {
        const shared = intersection(drawn, geometry);
        covered += shared ? sizeOf(shared) : 0;
      } else if (this.encloses(placed, point)) {
        return true;
      }
    }
    return covered > 0 && covered >= SETTLED_SHARE * sizeOf(geometry);
  }

  private isSettledAt(point: XY): boolean {
    return this.layer.at(point, 1).some((shape) => this.speaksOfTargets(shape));
  }

  private encloses(placed: Placed, point: XY): boolean {
    return this.speaksOfTargets(placed.shape) && this.layer.contains(placed, point);
  }

  private speaksOfTargets(shape: Shape): boolean {
    return isDecision(shape) || (this.classes.get(shape.class_id)?.is_target ?? false);
  }
}

function isDecision({ model_version, origin }: Shape): boolean {
  return model_version !== null || origin === "rejected";
}
