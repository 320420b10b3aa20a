import type { LineString, MultiPolygon, Point, Polygon } from "geojson";

/** Always in level-0 pixels, y down. */
export type Area = Polygon | MultiPolygon;
export type Geometry = Area | Point | LineString;
export type XY = [number, number];
/** x0, y0, x1, y1. */
export type Box = [number, number, number, number];
export type Kind = "outline" | "box" | "point" | "line" | "reviewed";
export type Origin = "drawn" | "imported" | "accepted" | "rejected" | "consensus";

export interface ShapeClass {
  id: number;
  name: string;
  colour: string;
  key: string;
  is_target: boolean;
}

/** Counted from 0. Null is all of them: the all-in-focus picture, or a shape that belongs to every plane. */
export type Plane = number | null;

export interface Planes {
  planes: number;
  /** What the file holds that is not shown. */
  caveat: string;
}

export interface Layout extends Planes {
  width: number;
  height: number;
  bounds: [number, number, number, number];
  mpp: number | null;
  tileSize: number;
}

export interface SlideInfo extends Layout {
  id: number;
  name: string;
}

export interface Setup {
  slide: SlideInfo;
  projectId: number;
  user: { id: number; name: string };
  classes: ShapeClass[];
}

/** The part of a shape that an edit sends. */
export interface ShapeState {
  kind: Kind;
  class_id: number | null;
  geometry: Geometry;
  plane: Plane;
  deleted: boolean;
  origin: Origin;
  model_version: number | null;
}

export interface Shape extends ShapeState {
  id: string;
  version: number;
  sequence: number;
  author: string | null;
  editor: string | null;
  edited_at: string;
}

export interface Prediction {
  id: number;
  version: number;
  promoted: boolean;
  validated: boolean;
  calibrated: boolean;
  by_field: boolean;
  targets: number[];
  scale: number;
  levels: number;
  regions: number;
  regions_done: number;
  call: string;
  reason: string;
  score: number | null;
  class_scores: Record<string, number>;
  counts: Record<string, number>;
}

export interface Finding {
  id: number;
  class_id: number;
  score: number;
  faint: boolean;
  geometry: Area | Point;
  point: XY;
}

export interface Label {
  author: string | null;
  author_id: number | null;
  answer: string;
}

export interface Job {
  state: string;
  progress: number;
  seconds_left: number | null;
  message: string;
  cause: string;
}

export interface Live {
  no_worker: boolean;
  edits: number;
  classes: ShapeClass[];
  labels: Label[];
  consensus: string;
  colleagues: string[];
  withheld: boolean;
  overlay: Prediction | null;
  verdict: Prediction | null;
  newest_version: number | null;
  versions: number[];
  predicting: Job | null;
  round: { id: number; number: number; job: Job; followed_by: { preset: string } | null } | null;
}
