import type { Geometry, Layout, Planes } from "../viewer/types";

/** x, y, width and height, in level-0 pixels. */
export type Box = [number, number, number, number];

export interface Reading {
  id: string;
  choices: string[];
  state: string;
  examples: number;
  answers: (string | null)[];
}

export interface ShownCase extends Planes {
  layout: Layout | null;
  view: Box;
  frame: Box | null;
  example: string | null;
  model: { answer: string; findings: Geometry[] } | null;
}
