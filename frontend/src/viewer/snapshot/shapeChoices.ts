/** People's outlines and measurements as choices for a snapshot: one for each class that is in view. */
import type { Shape } from "../../shared/apiTypes";
import type { Drawing } from "../../shared/drawing/drawing";
import { FILL, type IndexedShape, WIDTH_PX } from "../../shared/drawing/shapeLayer";
import { areaText, isMeasurement, lengthOf, lengthText } from "../../shared/drawing/sizes";
import type { Box } from "../../shared/geometry";
import { isArea, sizeOf } from "../../shared/slide/clipping";
import { type Appearance, MEASUREMENT_COLOUR } from "../../shared/slide/styles";
import { type Choice, type Key, keyFor, type Sheet } from "./sheet";

const MEASUREMENT: Appearance = { colour: MEASUREMENT_COLOUR, width: 2 };
const UNAPPROVED_DASH = [1, 5];

export function shapeChoices({ shapeLayer, slideMap, classes }: Drawing): Choice[] {
  const isShown = shapeLayer.layer.getVisible();
  const inView = shapeLayer
    .meeting(slideMap.visibleBox)
    .filter(({ shape }) => slideMap.focus.shows(shape.plane) && slideMap.isInView(shape.geometry));
  const choices: Choice[] = [];
  for (const { id, name, colour } of classes.list) {
    const shapes = inView.filter(({ shape }) => shape.class_id === id);
    const appearance = { colour, width: WIDTH_PX, fill: shapeLayer.filled ? FILL : undefined };
    const paint = (sheet: Sheet) => paintClass(sheet, shapes, name, appearance);
    if (shapes.length) choices.push({ label: name, isShown, paint });
  }
  const measured = inView.filter(({ shape }) => isMeasurement(shape));
  const paint = (sheet: Sheet) => paintMeasurements(sheet, measured, slideMap.slide.mpp);
  if (measured.length) choices.push({ label: "Measurements", isShown, paint });
  return choices;
}

function paintClass(sheet: Sheet, shapes: IndexedShape[], name: string, appearance: Appearance): Key[] {
  const paint = (part: IndexedShape[], text: string, look: Appearance) =>
    keyFor(text, look, new Set(part.map(({ shape, box }) => sheet.draw(shape.geometry, box, look))));
  const approved = shapes.filter(({ shape }) => shape.approval === "approved");
  const unapproved = shapes.filter(({ shape }) => shape.approval !== "approved");
  return [
    ...paint(approved, name, appearance),
    ...paint(unapproved, `${name} (not approved)`, { ...appearance, dash: UNAPPROVED_DASH, hollow: true }),
  ];
}

/** Each has its size beside it, and so needs no key. Its name is left out, as that may be anything. */
function paintMeasurements(sheet: Sheet, shapes: IndexedShape[], mpp: number | null): Key[] {
  for (const { shape, box } of shapes) {
    if (sheet.draw(shape.geometry, box, MEASUREMENT) !== "outline") continue;
    const middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    sheet.lines.caption([...middle, ...middle] as Box, sizeText(shape, mpp));
  }
  return [];
}

function sizeText({ geometry }: Shape, mpp: number | null): string {
  if (geometry.type === "LineString") return lengthText(lengthOf(geometry), mpp);
  return isArea(geometry) ? areaText(sizeOf(geometry), mpp) : "";
}
