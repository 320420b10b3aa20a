/** Draws the draft, hatched. What is annotated stays clear, so that hatching shows what accepting would store. */
import { intersects } from "ol/extent";
import type { Classes } from "../../shared/drawing/classes";
import type { SlideCanvas } from "../../shared/drawing/slideCanvas";
import { areaOfBox, isArea } from "../../shared/slide/clipping";
import { boxOf } from "../../shared/slide/frame";
import type { Appearance } from "../../shared/slide/styles";
import type { Acceptance } from "./acceptance";
import type { ShownDraft } from "./draftFeed";

const DASH = [3, 3];

export function* paintDraft(
  canvas: SlideCanvas,
  draft: ShownDraft | null,
  classes: Classes,
  acceptance: Acceptance,
): Iterator<void> {
  if (!draft?.shapes.length) return;
  const appearances = new Map<number, Appearance>();
  for (const { id, colour } of classes.list) {
    appearances.set(id, { colour, width: 1, dash: DASH, hatched: true, hollow: true });
  }
  const keepsWhole = acceptance.keepsWhole(draft);
  for (const { class_id, geometry } of draft.shapes) {
    const appearance = appearances.get(class_id);
    const box = boxOf(geometry);
    if (!appearance || !intersects(box, canvas.box) || (keepsWhole && acceptance.isSettled(geometry))) continue;
    yield canvas.draw(geometry, box, appearance);
  }
  if (keepsWhole) return;
  for (const { geometry } of acceptance.annotationsNear(areaOfBox(draft.bounds), draft.view)) {
    if (isArea(geometry)) yield canvas.erase(geometry);
  }
}
