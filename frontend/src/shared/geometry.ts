/** Geometry and the layout of a slide's pixels. Coordinates are always level-0 pixels, y down. */
import type { LineString, MultiPolygon, Point, Polygon } from "geojson";

export type Area = Polygon | MultiPolygon;
export type Geometry = Area | Point | LineString;
export type XY = [number, number];
export type Box = [x0: number, y0: number, x1: number, y1: number];
export type Rect = [x: number, y: number, width: number, height: number];

/** A focal plane, counted from 0. Null is all of them: the all-in-focus picture, or a shape that is on every plane. */
export type Plane = number | null;

/** The part of the slide that is on the screen. `scale` is the level-0 pixels to a screen pixel. */
export interface ShownView {
  bounds: Box;
  scale: number;
  plane: Plane;
  windows: string;
}

export interface Planes {
  planes: number;
  /** A note on what the file holds that the viewer does not show. */
  caveat: string;
}

export interface SlideLayout extends Planes {
  width: number;
  height: number;
  bounds: Rect;
  mpp: number | null;
  tileSize: number;
}

export interface SlideInfo extends SlideLayout {
  id: number;
  name: string;
}
