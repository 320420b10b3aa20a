/** Adding and subtracting areas. Clipper works on integers, which is what makes it robust. */
import {
  Clipper,
  ClipType,
  EndType,
  FillRule,
  JoinType,
  type Path64,
  type Paths64,
  type PolyPath64,
  PolyTree64,
} from "clipper2-ts";
import type { Position } from "geojson";
import type { Area, Box, XY } from "../geometry";

const UNITS = 100;

function toPath(points: Position[]): Path64 {
  return points.map(([x = 0, y = 0]) => ({ x: Math.round(x * UNITS), y: Math.round(y * UNITS) }));
}

function toRing(path: Path64): Position[] {
  return [...path, ...path.slice(0, 1)].map(({ x, y }) => [x / UNITS, y / UNITS]);
}

/** Outer rings run in the positive direction and holes in the other, as Clipper's fill rule needs. */
function toPaths(area: Area | null): Paths64 {
  if (!area) return [];
  const polygons = area.type === "Polygon" ? [area.coordinates] : area.coordinates;
  return polygons.flatMap((rings) =>
    rings.map(toPath).map((path, index) => (Clipper.isPositive(path) === (index === 0) ? path : path.toReversed())),
  );
}

function children(node: PolyPath64): PolyPath64[] {
  return Array.from({ length: node.count }, (_, index) => node.child(index));
}

function polygonsUnder(node: PolyPath64): Position[][][] {
  return children(node).flatMap((outer) => [
    [outer, ...children(outer)].map((ring) => toRing(ring.polygon ?? [])),
    ...children(outer).flatMap(polygonsUnder),
  ]);
}

function combine(operation: ClipType, subject: Paths64, clip: Paths64): Area | null {
  const tree = new PolyTree64();
  Clipper.booleanOpWithPolyTree(operation, subject, clip, tree, FillRule.NonZero);
  const [first, ...others] = polygonsUnder(tree);
  if (!first) return null;
  return others.length
    ? { type: "MultiPolygon", coordinates: [first, ...others] }
    : { type: "Polygon", coordinates: first };
}

export const union = (a: Area | null, b: Area | null) => combine(ClipType.Union, toPaths(a), toPaths(b));
export const difference = (a: Area, b: Area) => combine(ClipType.Difference, toPaths(a), toPaths(b));
export const intersection = (a: Area, b: Area) => combine(ClipType.Intersection, toPaths(a), toPaths(b));
export const unionOf = (areas: Area[]) => combine(ClipType.Union, areas.flatMap(toPaths), []);
export const without = (area: Area, others: Area[]) =>
  combine(ClipType.Difference, toPaths(area), others.flatMap(toPaths));

export function sharedSize(a: Area, b: Area): number {
  const shared = intersection(a, b);
  return shared ? sizeOf(shared) : 0;
}

/** Whether the area is nowhere as wide as `width`. */
export function isThinnerThan(area: Area, width: number): boolean {
  return Clipper.inflatePaths(toPaths(area), (-width / 2) * UNITS, JoinType.Miter, EndType.Polygon).length === 0;
}

/** All that lies within `reach` of one of the areas. */
export function grown(areas: Area[], reach: number): Area | null {
  const paths = Clipper.inflatePaths(areas.flatMap(toPaths), reach * UNITS, JoinType.Square, EndType.Polygon);
  return combine(ClipType.Union, paths, []);
}

export function partsOf(area: Area | null): Area[] {
  if (area?.type !== "MultiPolygon") return area ? [area] : [];
  return area.coordinates.map((coordinates) => ({ type: "Polygon", coordinates }));
}

/** What a drawn line encloses; all loops count if it crosses itself. */
export function enclosed(points: Position[], tolerance = 0): Area | null {
  return combine(ClipType.Union, [Clipper.simplifyPath(toPath(points), tolerance * UNITS, true)], []);
}

/** What a round brush covers along a path. */
export function swept(points: XY[], radius: number): Area | null {
  const size = radius * UNITS;
  const tolerance = size * 0.02;
  const path = Clipper.simplifyPath(toPath(points), tolerance, false);
  return combine(ClipType.Union, Clipper.inflatePaths([path], size, JoinType.Round, EndType.Round, 2, tolerance), []);
}

/** Whether the others together cover the area, but for a rim or cracks of at most `reach` pixels. */
export function isCovered(area: Area, others: Area[], reach: number): boolean {
  const joined = toPaths(unionOf(others));
  const grown = Clipper.inflatePaths(joined, reach * UNITS, JoinType.Miter, EndType.Polygon);
  return combine(ClipType.Difference, toPaths(area), grown) === null;
}

export function simplified(area: Area, tolerance: number): Area | null {
  const paths = toPaths(area).map((path) => Clipper.simplifyPath(path, tolerance * UNITS, true));
  return combine(ClipType.Union, paths, []);
}

export function rectangle([x0, y0]: XY, [x1, y1]: XY): Area {
  const ring = [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
    [x0, y0],
  ];
  return { type: "Polygon", coordinates: [ring] };
}

export function areaOfBox([x0, y0, x1, y1]: Box): Area {
  return rectangle([x0, y0], [x1, y1]);
}

const sizes = new WeakMap<Area, number>();

export function sizeOf(area: Area): number {
  const size = sizes.get(area) ?? Clipper.areaPaths(toPaths(area)) / UNITS ** 2;
  sizes.set(area, size);
  return size;
}

export function isArea(geometry: { type: string }): geometry is Area {
  return geometry.type === "Polygon" || geometry.type === "MultiPolygon";
}
