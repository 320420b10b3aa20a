/** Tells which findings are decided: outlined by somebody, or accepted or rejected under any version of the model. */
import { buffer, getArea, getCenter, getIntersectionArea } from "ol/extent";
import type { Finding, Prediction, Shape } from "../shared/apiTypes";
import type { Classes } from "../shared/drawing/classes";
import type { IndexedShape, ShapeLayer } from "../shared/drawing/shapeLayer";
import type { Shapes } from "../shared/drawing/shapes";
import type { Box, XY } from "../shared/geometry";
import { isArea, sharedSize, sizeOf } from "../shared/slide/clipping";
import { boxOf, liesIn } from "../shared/slide/frame";
import type { Mark } from "./markTable";
import { isSought } from "./shownClasses";

const DECIDED_SHARE = 0.5;
const DECIDED_SHARE_OF_BOX = 0.8;
/** An outline this many times a finding's size is about its surroundings, not about the finding. */
const MUCH_LARGER = 5;
/** A mark's box has single precision. */
const SAME_EDGE_PX = 0.05;
/** How far a person's point may lie from the model's, in the model's working pixels. */
const SLIP_PX = 4;

export class FindingDecisions {
  private cache = new WeakMap<Finding, boolean>();
  private prediction: Prediction | null = null;

  constructor(
    shapes: Shapes,
    private readonly layer: ShapeLayer,
    private readonly classes: Classes,
  ) {
    shapes.onChange(() => {
      this.cache = new WeakMap();
    });
  }

  show(prediction: Prediction | null): void {
    this.prediction = prediction;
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
    const size = getArea(box);
    const middle = getCenter(box) as XY;
    if (!size) return this.isDecidedAt(middle);
    return this.layer.meeting(box).some((entry) => {
      const { geometry } = entry.shape;
      if (this.isMarkingPoint(entry.shape)) return true;
      if (!this.showsExtent(entry.shape) || !isArea(geometry)) return false;
      if (sizeOf(geometry) > MUCH_LARGER * size) return this.encloses(entry, middle);
      return getIntersectionArea(box, entry.box) >= DECIDED_SHARE_OF_BOX * size;
    });
  }

  private isCovered({ geometry, point }: Finding): boolean {
    if (!isArea(geometry)) return this.isDecidedAt(point);
    let covered = 0;
    for (const entry of this.layer.meeting(boxOf(geometry))) {
      const drawn = entry.shape.geometry;
      if (this.isMarkingPoint(entry.shape) && liesIn(geometry, entry.box)) return true;
      if (!this.showsExtent(entry.shape) || !isArea(drawn)) continue;
      if (sizeOf(drawn) <= MUCH_LARGER * sizeOf(geometry)) {
        covered += sharedSize(drawn, geometry);
      } else if (this.encloses(entry, point)) {
        return true;
      }
    }
    return covered > 0 && covered >= DECIDED_SHARE * sizeOf(geometry);
  }

  private isDecidedAt(point: XY): boolean {
    const near = this.layer.meeting(
      buffer([...point, ...point], SLIP_PX * Math.max(1, this.prediction?.scale ?? 1)) as Box,
    );
    if (!near.length) return false;
    // A stored finding lies exactly on its own place, and says nothing about a neighbour.
    if (near.some(({ shape }) => this.isMarkingPoint(shape) && !isDecision(shape))) return true;
    return this.layer.at(point, 1).some((shape) => this.isSoughtOrDecision(shape));
  }

  private isMarkingPoint({ kind }: Shape): boolean {
    return kind === "point" && Boolean(this.prediction?.finds_marks);
  }

  private showsExtent({ kind }: Shape): boolean {
    return kind === "outline" || (kind === "box" && Boolean(this.prediction?.finds_marks));
  }

  private encloses(entry: IndexedShape, point: XY): boolean {
    return this.isSoughtOrDecision(entry.shape) && this.layer.contains(entry, point);
  }

  private isSoughtOrDecision(shape: Shape): boolean {
    return isDecision(shape) || isSought(this.classes.get(shape.class_id), this.prediction);
  }
}

function isDecision({ model_version, origin }: Shape): boolean {
  return model_version !== null || origin === "rejected";
}
