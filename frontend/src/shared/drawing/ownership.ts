/** What a trainee may change. The server has the last word; this spares him edits that it would refuse. */
import type { Shape } from "../apiTypes";
import type { Setup } from "../setup";
import { isMeasurement } from "./sizes";

export function isUnapproved({ approval }: Pick<Shape, "approval">): boolean {
  return approval === "waiting" || approval === "returned";
}

/** Why the user cannot change the shape. Empty if she can. */
export function whyLocked(shape: Shape, user: Setup["user"]): string {
  if (!user.trainee) return "";
  if (shape.author_id !== user.id) return "That is somebody else's work, which a trainee cannot change.";
  if (isMeasurement(shape) || isUnapproved(shape)) return "";
  return "That shape has been approved, so you can no longer change it.";
}
