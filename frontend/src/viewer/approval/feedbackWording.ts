/** What a reviewer did with a trainee's work, in words. */
import type { Feedback, Shape } from "../../shared/apiTypes";
import { capitalised } from "../../shared/dom";
import type { Classes } from "../../shared/drawing/classes";
import { isInSamePlace } from "../../shared/drawing/conflict";
import { isArea, sizeOf } from "../../shared/slide/clipping";

/** Such as "Corrected: serum". */
export function headlineOf({ outcome, before, label_before }: Feedback, classes: Classes): string {
  return `${capitalised(outcome)}: ${before ? classes.describe(before) : `the label ${label_before}`}`;
}

/** A sentence for each thing that the reviewer changed. */
export function changesIn({ before, after, label_before, label_after }: Feedback, classes: Classes): string[] {
  if (label_after && label_after !== label_before) return [`The label is ${label_after}, not ${label_before}.`];
  if (!before || !after || after.deleted) return [];
  const changes = [];
  if (before.class_id !== after.class_id)
    changes.push(`It is ${classes.describe(after)}, not ${classes.describe(before)}.`);
  if (!isInSamePlace(before.geometry, after.geometry)) changes.push(placeChange(before, after));
  if (before.plane !== after.plane)
    changes.push(after.plane === null ? "It lies on all planes." : `It lies on plane ${after.plane + 1}.`);
  return changes;
}

function placeChange(before: Shape, after: Shape): string {
  if (!isArea(before.geometry) || !isArea(after.geometry)) return "It was moved.";
  const percent = Math.round(100 * (sizeOf(after.geometry) / sizeOf(before.geometry) - 1));
  if (!percent) return "The outline was changed, but hardly in size.";
  return `The outline was made ${Math.abs(percent)}% ${percent > 0 ? "larger" : "smaller"}.`;
}
