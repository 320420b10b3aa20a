/** How a shape looks, by its class, plane and state of approval. */
import type { Shape } from "../apiTypes";
import type { Box, Geometry } from "../geometry";
import { linesOf } from "../slide/frame";
import { type Appearance, REJECTED_COLOUR, REVIEWED_COLOUR } from "../slide/styles";
import type { Classes } from "./classes";
import { isUnapproved } from "./ownership";

/** Written beside a trainee's shape, on the slide and in the list. */
export const APPROVAL_SIGNS = { approved: "", waiting: "?", returned: "!" };
const GROUND_COLOURS = { approved: "", waiting: "#ffffff", returned: "#000000" };
const GROUND_EXTRA_PX = 2;
const BEADS = [2, 8];
const REGION_DASH = [10, 7];

interface Wanted {
  width: number;
  fill?: number;
  inFocus: boolean;
}

/**
 * The lines to draw, lowest first. A trainee's shape is a string of beads in its class's colour, on a white band while
 * it waits and on a black one once it is returned. Nothing of the model's has two lines.
 */
export function looksOf(shape: Shape, classes: Classes, wanted: Wanted): Appearance[] {
  const line = lineOf(shape, classes, wanted);
  if (!isUnapproved(shape) || !wanted.inFocus) return [line];
  const ground = { colour: GROUND_COLOURS[shape.approval], width: line.width + GROUND_EXTRA_PX };
  return [ground, { ...line, width: line.width + 1, dash: shape.kind === "reviewed" ? REGION_DASH : BEADS }];
}

/** The same for all shapes that have the same looks. */
export function looksKey({ kind, class_id, approval }: Shape, inFocus: boolean): string {
  return `${kind === "reviewed" ? kind : class_id} ${approval} ${inFocus}`;
}

/** The vertex furthest to the top right. A corner of the shape's box may be far from the shape. */
export function signPlace(geometry: Geometry): Box {
  let place: Box = [-Infinity, 0, -Infinity, 0];
  for (const [x = 0, y = 0] of linesOf(geometry).flat()) {
    if (x - y > place[0] - place[1]) place = [x, y, x, y];
  }
  return place;
}

export function colourOf({ kind, class_id }: Shape, classes: Classes): string {
  return kind === "reviewed" ? REVIEWED_COLOUR : (classes.get(class_id)?.colour ?? REJECTED_COLOUR);
}

function lineOf(shape: Shape, classes: Classes, { width, fill, inFocus }: Wanted): Appearance {
  const colour = colourOf(shape, classes);
  if (shape.kind === "reviewed") return { colour, width: width + 0.5, dash: REGION_DASH };
  // Faint rather than hidden, or the same cell would be outlined again on the next plane.
  if (!inFocus) return { colour, width: width / 2, dash: [1, 7], hollow: true };
  return { colour, width, fill, dash: shape.class_id === null ? [2, 5] : undefined };
}
