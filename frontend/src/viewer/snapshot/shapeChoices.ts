/** People's outlines and measurements as choices for a snapshot: one for each class in view, less what she hides. */
import type { Shape } from "../../shared/apiTypes";
import type { Drawing } from "../../shared/drawing/drawing";
import { FILL, type IndexedShape, WIDTH_PX } from "../../shared/drawing/shapeLayer";
import { looksOf } from "../../shared/drawing/shapeLooks";
import { areaText, isMeasurement, lengthOf, lengthText } from "../../shared/drawing/sizes";
import type { Box } from "../../shared/geometry";
import { isArea, sizeOf } from "../../shared/slide/clipping";
import { type Appearance, MEASUREMENT_COLOUR } from "../../shared/slide/styles";
import { type Choice, type Key, keyFor, type Sheet } from "./sheet";

const MEASUREMENT: Appearance = { colour: MEASUREMENT_COLOUR, width: 2 };
const REMARKS = { approved: "", waiting: " (not yet approved)", returned: " (returned)" };

export function shapeChoices({ shapeLayer, slideMap, classes }: Drawing): Choice[] {
  const { hiding } = shapeLayer.selection;
  const isShown = shapeLayer.layer.getVisible();
  const isInView = ({ shape }: IndexedShape) =>
    !hiding.hides(shape) && slideMap.focus.shows(shape.plane) && slideMap.isInView(shape.geometry);
  const inView = shapeLayer.meeting(slideMap.visibleBox).filter(isInView);
  const wanted = { width: WIDTH_PX, fill: shapeLayer.filled ? FILL : undefined, inFocus: true };
  const looks = (shape: Shape) => looksOf(shape, classes, wanted);
  const choices: Choice[] = [];
  for (const { id, name } of classes.list) {
    const shapes = inView.filter(({ shape }) => shape.class_id === id);
    if (shapes.length) choices.push({ label: name, isShown, paint: (sheet) => paintClass(sheet, shapes, name, looks) });
  }
  const measured = inView.filter(({ shape }) => isMeasurement(shape));
  const paint = (sheet: Sheet) => paintMeasurements(sheet, measured, slideMap.slide.mpp);
  if (measured.length) choices.push({ label: "Measurements", isShown, paint });
  return choices;
}

function paintClass(
  sheet: Sheet,
  shapes: IndexedShape[],
  name: string,
  looksFor: (shape: Shape) => Appearance[],
): Key[] {
  const keys: Key[] = [];
  for (const [approval, remark] of Object.entries(REMARKS)) {
    const alike = shapes.filter(({ shape }) => shape.approval === approval);
    if (!alike[0]) continue;
    const looks = looksFor(alike[0].shape);
    const forms = new Set(alike.map(({ shape, box }) => sheet.draw(shape.geometry, box, looks)));
    keys.push(...keyFor(name + remark, looks, forms));
  }
  return keys;
}

/** Each has its size beside it, and so needs no key. Its name is left out, as that may be anything. */
function paintMeasurements(sheet: Sheet, shapes: IndexedShape[], mpp: number | null): Key[] {
  for (const { shape, box } of shapes) {
    if (sheet.draw(shape.geometry, box, [MEASUREMENT]) !== "outline") continue;
    const middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    sheet.lines.caption([...middle, ...middle] as Box, sizeText(shape, mpp));
  }
  return [];
}

function sizeText({ geometry }: Shape, mpp: number | null): string {
  if (geometry.type === "LineString") return lengthText(lengthOf(geometry), mpp);
  return isArea(geometry) ? areaText(sizeOf(geometry), mpp) : "";
}
