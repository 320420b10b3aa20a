/** Making one outline of several that she has selected. */
import type { Shape } from "../apiTypes";
import { sizeOf, unionOf } from "../slide/clipping";
import { isOutline, type Outline } from "./joining";
import { isUnapproved } from "./ownership";
import { type Join, stateOf } from "./shapes";

/** What merging the shapes would store, or why they cannot be merged. */
export function mergerOf(shapes: Shape[]): Join | string {
  const outlines = shapes.filter(isOutline);
  const differ = (trait: (shape: Shape) => unknown) => new Set(shapes.map(trait)).size > 1;
  if (outlines.length < shapes.length) return "Only outlines can be merged. Boxes, points and regions cannot.";
  if (differ((shape) => shape.class_id) || shapes.some((shape) => shape.tied))
    return "Give these outlines one class first. Then they can be merged.";
  if (differ((shape) => shape.plane)) return "These outlines lie on different planes, so they cannot be merged.";
  if (differ((shape) => isUnapproved(shape) && shape.author_id))
    return "A trainee's outline cannot be merged with other work before it is approved.";
  const [keeper, ...absorbed] = outlines.toSorted(byClaim);
  const geometry = unionOf(outlines.map((shape) => shape.geometry));
  if (!keeper || !geometry || !absorbed.length) return "Select two or more outlines to merge.";
  return { id: keeper.id, state: { ...stateOf(keeper), geometry }, absorbed };
}

/** The largest outline takes in the others, unless one is from the live preview: that mark has to stay. */
function byClaim(a: Outline, b: Outline): number {
  return Number(b.origin === "preview") - Number(a.origin === "preview") || sizeOf(b.geometry) - sizeOf(a.geometry);
}
