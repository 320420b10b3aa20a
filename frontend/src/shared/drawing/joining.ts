/** Which outlines a new area becomes one with, and what that stores. */
import { v4 as randomId } from "uuid";
import type { Shape, ShapeState } from "../apiTypes";
import type { Area, Plane } from "../geometry";
import { intersection, isArea, isCovered, isThinnerThan, sizeOf, unionOf } from "../slide/clipping";
import { showsPlane } from "../slide/focus";
import { isUnapproved } from "./ownership";
import type { Selection } from "./selection";
import { type Join, newState, type Shapes, stateOf } from "./shapes";

/** An overlap of this share of the smaller outline is no mere touch, however thin it is. */
const CROSSING_SHARE = 0.25;
/** The server rounds coordinates. */
const ROUNDING_PX = 0.05;

export type Outline = Shape & { geometry: Area };

/** The class and plane that a stroke is made with. */
export interface Ink {
  classId: number;
  plane: Plane;
}

export interface PlannedJoin extends Join {
  /** The outlines that the area has become one with. */
  members: Outline[];
  addsNothing: boolean;
}

export function isOutline(shape: Shape): shape is Outline {
  return shape.kind === "outline" && !shape.deleted && isArea(shape.geometry);
}

export class Joining {
  /** Where `marksObjects`, outlines are counted, so that only she can say that two are one. */
  constructor(
    private readonly shapes: Shapes,
    private readonly layer: { near(area: Area): Shape[]; selection: Selection },
    readonly marksObjects: boolean,
  ) {}

  /** Whether a stroke may become one with the shape. A trainee's shape has to be selected before a reviewer's does. */
  mayJoin(shape: Shape, { pointedAt = false } = {}): boolean {
    const { selection } = this.layer;
    if (selection.hiding.hides(shape) || this.shapes.whyLocked(shape.id)) return false;
    return !isUnapproved(shape) || this.shapes.isAuthor(shape) || (pointedAt && selection.shape?.id === shape.id);
  }

  /** Whether the ink can add to a shape that she has pointed at. */
  mayExtend(shape: Shape, { classId, plane }: Ink): shape is Outline {
    const isAlike = isOutline(shape) && shape.class_id === classId && showsPlane(plane, shape.plane);
    return isAlike && this.mayJoin(shape, { pointedAt: true });
  }

  /** The outlines that the area joins unasked. An overlap that is thinner than `touchWidth` is only a touch. */
  crossedBy(area: Area, { classId, plane }: Ink, touchWidth = 0): Outline[] {
    if (this.marksObjects) return [];
    const outlines = this.layer.near(area).filter(isOutline);
    const alike = outlines.filter((shape) => shape.class_id === classId && shape.plane === plane && !shape.tied);
    return alike.filter((shape) => this.mayJoin(shape) && crosses(area, shape.geometry, touchWidth));
  }

  /**
   * One outline takes in the area and her other outlines. A colleague's outline can grow, but is never deleted, so
   * that it keeps its author, history and labels. `fields` are for a new shape, where there is nothing to join.
   */
  join(area: Area, ink: Ink, extended: Outline[], crossed: Outline[], fields: Partial<ShapeState> = {}): PlannedJoin {
    const others = crossed.filter(({ id }) => extended.every((shape) => shape.id !== id));
    const largestFirst = others.toSorted((a, b) => sizeOf(b.geometry) - sizeOf(a.geometry));
    const met = [...extended, ...largestFirst];
    // Approved work must not go into an outline that still waits, nor the reverse.
    const waits = met[0] !== undefined && isUnapproved(met[0]);
    const candidates = met.filter(
      (shape) => shape.plane === (extended[0] ?? ink).plane && isUnapproved(shape) === waits,
    );
    const [keeper, ...rest] = candidates.toSorted((a, b) => this.rank(b) - this.rank(a));
    if (!keeper) {
      const state = newState({ kind: "outline", class_id: ink.classId, plane: ink.plane, geometry: area, ...fields });
      return { id: randomId(), state, absorbed: [], members: [], addsNothing: false };
    }
    const keepsMark = (shape: Shape) => shape.origin !== "preview" || keeper.origin === "preview";
    const absorbed = rest.filter((shape) => this.shapes.isOwn(shape) && keepsMark(shape));
    const members = [keeper, ...absorbed];
    const geometry = unionOf([area, ...members.map((shape) => shape.geometry)]) ?? area;
    const addsNothing = !absorbed.length && isCovered(area, [keeper.geometry], ROUNDING_PX);
    return { id: keeper.id, state: { ...stateOf(keeper), geometry }, absorbed, members, addsNothing };
  }

  /** What was made with the preview's help has to stay marked so, and a shape's origin never changes. */
  private rank(shape: Shape): number {
    if (!this.shapes.isOwn(shape)) return 2;
    return shape.origin === "preview" ? 1 : 0;
  }
}

function crosses(area: Area, outline: Area, touchWidth: number): boolean {
  const shared = intersection(area, outline);
  if (!shared) return false;
  if (sizeOf(shared) >= CROSSING_SHARE * Math.min(sizeOf(area), sizeOf(outline))) return true;
  return !isThinnerThan(shared, Math.max(touchWidth, ROUNDING_PX));
}
