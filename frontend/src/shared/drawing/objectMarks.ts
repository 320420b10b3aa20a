/** Tells whether an object has a mark already. A second one would count it twice. */
import type { Shape } from "../apiTypes";
import type { Area } from "../geometry";
import { isArea, sharedSize, sizeOf } from "../slide/clipping";
import { liesIn } from "../slide/frame";
import { takesClass } from "./classes";

const SAME_OBJECT_SHARE = 0.5;
/** An outline this many times an object's size is about its surroundings. */
const MUCH_LARGER = 5;

/** Whether a shape of any class has about the object's extent, and so is no part of it. */
export function coincides({ geometry }: Shape, object: Area): boolean {
  if (!isArea(geometry)) return false;
  return sharedSize(geometry, object) >= SAME_OBJECT_SHARE * Math.max(sizeOf(geometry), sizeOf(object));
}

export function isMarkOf(shape: Shape, object: Area): boolean {
  const { geometry } = shape;
  if (!takesClass(shape)) return false;
  if (geometry.type === "Point") return liesIn(object, geometry.coordinates);
  if (!isArea(geometry) || sizeOf(geometry) > MUCH_LARGER * sizeOf(object)) return false;
  return sharedSize(geometry, object) >= SAME_OBJECT_SHARE * Math.min(sizeOf(geometry), sizeOf(object));
}
