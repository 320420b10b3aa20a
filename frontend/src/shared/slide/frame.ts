/** The one place where the slide's frame (y down) meets OpenLayers' (y up). */
import type { Position } from "geojson";
import type { Coordinate } from "ol/coordinate";
import { createEmpty, type Extent, extendCoordinates } from "ol/extent";
import GeoJSON from "ol/format/GeoJSON";
import type MapGeometry from "ol/geom/Geometry";
import type { Area, Box, Geometry, XY } from "../geometry";

const format = new GeoJSON();

export function flip([x = 0, y = 0]: Coordinate): XY {
  return [x, -y];
}

/** From x0, y0, x1, y1 in either frame to the same box in the other. */
export function flipBox([x0 = 0, y0 = 0, x1 = 0, y1 = 0]: Extent): Box {
  return [x0, -y1, x1, -y0];
}

export function toMap(geometry: Geometry): MapGeometry {
  const result = format.readGeometry(geometry) as MapGeometry;
  result.scale(1, -1, [0, 0]);
  return result;
}

export function fromMap(geometry: MapGeometry): Geometry {
  const copy = geometry.clone();
  copy.scale(1, -1, [0, 0]);
  return format.writeGeometryObject(copy) as Geometry;
}

export function liesIn(area: Area, [x = 0, y = 0]: number[]): boolean {
  return toMap(area).intersectsCoordinate(flip([x, y]));
}

/** The rings of an area, the one line of a line, or a point alone. */
export function linesOf({ type, coordinates }: Geometry): Position[][] {
  if (type === "Point") return [[coordinates]];
  if (type === "LineString") return [coordinates];
  return type === "Polygon" ? coordinates : coordinates.flat();
}

export function boxOf(geometry: Geometry): Box {
  const box = createEmpty();
  for (const line of linesOf(geometry)) extendCoordinates(box, line);
  return box as Box;
}
