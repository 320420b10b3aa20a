/** What kinds of thing a prediction shows. */
import type { Prediction, ShapeClass } from "../shared/apiTypes";

/** The classes that the version finds one by one, as opposed to those that it only maps. */
export function objectIdsOf({ class_ids, map_only_ids }: Prediction): number[] {
  return class_ids.filter((id) => !map_only_ids.includes(id));
}

/** Whether the version maps tissue and finds no objects. */
export function onlyMaps(prediction: Prediction): boolean {
  return prediction.map_only_ids.length > 0 && !objectIdsOf(prediction).length;
}

/** Whether the class is a target, or another type of object that the version looks for. */
export function isSought(shapeClass: ShapeClass | undefined, prediction: Prediction | null): boolean {
  if (!shapeClass) return false;
  return shapeClass.is_target || (prediction !== null && objectIdsOf(prediction).includes(shapeClass.id));
}
