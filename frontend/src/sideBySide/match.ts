/** How a place on one slide leads to the same place on another, from the points that somebody has matched. */
import type { XY } from "../shared/geometry";
import { type Orientation, ontoScreen } from "../shared/slide/orientation";

export type PointPair = [from: XY, to: XY];
export type PixelSizes = [from: number | null, to: number | null];

/** The first slide is flipped if `mirrored`, and then turned by `degrees`. Two points give the angle themselves. */
export interface Match {
  points: PointPair[];
  mirrored: boolean;
  degrees: number;
}

/** Closer points would give an angle that depends on the last pixel. */
const LEAST_DISTANCE_PX = 20;
/** Serial sections stretch by less than this. */
const MOST_STRETCH = 1.2;

export class Alignment {
  readonly degrees: number;
  /** The pixels of the second slide that are as long as one of the first. */
  readonly scale: number;
  private readonly anchor: PointPair;

  constructor(
    private readonly match: Match,
    private readonly pixelSizes: PixelSizes,
  ) {
    const [fromMpp, toMpp] = pixelSizes;
    this.degrees = angleOf(match);
    this.scale = fromMpp && toMpp ? fromMpp / toMpp : (lengthRatio(match.points) ?? 1);
    // Sections stretch, so only one point can be exact: the last, where she is looking.
    this.anchor = match.points.at(-1) ?? [
      [0, 0],
      [0, 0],
    ];
  }

  get reversed(): Alignment {
    const { points, mirrored } = this.match;
    const back = points.map(([from, to]): PointPair => [to, from]);
    const degrees = mirrored ? this.degrees : -this.degrees;
    return new Alignment({ points: back, mirrored, degrees }, [this.pixelSizes[1], this.pixelSizes[0]]);
  }

  /** Whether the two points lie so much further apart on one slide that one of them is probably wrong. */
  get isDoubtful(): boolean {
    const stretch = (lengthRatio(this.match.points) ?? this.scale) / this.scale;
    return Math.max(stretch, 1 / stretch) > MOST_STRETCH;
  }

  place(point: XY): XY {
    const [from, to] = this.anchor;
    const [x, y] = ontoScreen(step(from, point), { degrees: this.degrees, flipped: this.match.mirrored });
    return [to[0] + x * this.scale, to[1] + y * this.scale];
  }

  /** How the second slide must lie on the screen to look like the first. */
  orientation(first: Orientation): Orientation {
    const flipped = first.flipped !== this.match.mirrored;
    return { degrees: first.degrees + (flipped ? this.degrees : -this.degrees), flipped };
  }
}

/** The flip and the angle between two slides that she has turned until they look alike. */
export function asTheyLie(first: Orientation, second: Orientation): Omit<Match, "points"> {
  const difference = second.degrees - first.degrees;
  return { mirrored: first.flipped !== second.flipped, degrees: second.flipped ? difference : -difference };
}

/** The points with a new pair. Of the earlier ones, the furthest stays, which gives the surest angle. */
export function withPair(points: PointPair[], pair: PointPair): PointPair[] {
  const apart = ([from, to]: PointPair) => Math.min(distance(from, pair[0]), distance(to, pair[1]));
  const [furthest] = points.toSorted((a, b) => apart(b) - apart(a));
  return furthest && apart(furthest) >= LEAST_DISTANCE_PX ? [furthest, pair] : [pair];
}

function angleOf({ points: [first, second], mirrored, degrees }: Match): number {
  if (!first || !second) return degrees;
  const [fromX, fromY] = step(first[0], second[0]);
  const [toX, toY] = step(first[1], second[1]);
  const radians = Math.atan2(toY, toX) - Math.atan2(fromY, mirrored ? -fromX : fromX);
  return (radians * 180) / Math.PI;
}

function lengthRatio([first, second]: PointPair[]): number | null {
  return first && second ? distance(first[1], second[1]) / distance(first[0], second[0]) : null;
}

function step(from: XY, to: XY): XY {
  return [to[0] - from[0], to[1] - from[1]];
}

function distance(from: XY, to: XY): number {
  return Math.hypot(...step(from, to));
}
