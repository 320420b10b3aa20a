/** The shown version's overlay and findings as choices for a snapshot, less the classes that she has hidden. */
import type { Prediction } from "../../shared/apiTypes";
import type { Box } from "../../shared/geometry";
import type { SlideMap } from "../../shared/slide/slideMap";
import { MODEL_COLOUR } from "../../shared/slide/styles";
import type { FindingLayer } from "../findingLayer";
import type { FindingSet } from "../findingSet";
import type { Legend, LegendEntry } from "../legend";
import type { Mark } from "../markTable";
import { colouredTile, mapGrid, type Overlay } from "../overlay";
import { inksFor } from "../overlayTile";
import { blankCanvas, type Choice, type Key, keyFor, type Sheet } from "./sheet";
import { type BlockPainter, forEachBlock } from "./tiledPicture";

/** With more findings in the picture than this, all are dots. */
const MOST_OUTLINES = 5000;
const WIDTH = 1.25;
/** Tells findings from people's outlines of the same colour. */
const DASH = [4, 4];
/** Of the two levels around a scale, the one with fewer pixels. Shrinking a map would drop its lone pixels. */
const COARSER = 1;

export interface ShownModel {
  legend: Legend;
  overlay: Overlay;
  findings: FindingLayer;
}

export function modelChoices({ legend, overlay, findings }: ShownModel, slideMap: SlideMap): Choice[] {
  const { set, marks } = findings;
  if (!set) return [];
  const { prediction } = set;
  const entries = legend.entries.filter((entry) => !entry.isHidden);
  const choices: Choice[] = [];
  if (inksFor(prediction.targets, entries).length) {
    const look = { entries, threshold: overlay.threshold, opacity: overlay.layer.getOpacity() };
    const paint = (sheet: Sheet) => paintOverlay(sheet, slideMap, finished(prediction), look);
    choices.push({ label: "The model's overlay", isShown: overlay.layer.getVisible(), paint });
  }
  // Also those that people have rejected or accepted since: a figure must not make the model look better than it is.
  const inView = Array.from(marks.rowsMeeting(slideMap.visibleBox), (row) => marks.at(row));
  const found = inView.filter(({ faint, score }) => !faint && findings.passesThreshold(score));
  if (found.length) {
    const paint = (sheet: Sheet) => finished(prediction) && paintFindings(sheet, set, found, entries);
    choices.push({ label: "The model's findings", isShown: findings.layer.getVisible(), paint });
  }
  return choices;
}

function finished(prediction: Prediction): Prediction {
  if (!prediction.call) throw new Error("The model is still working on this slide. Wait for it, or leave it out.");
  return prediction;
}

async function paintOverlay(
  sheet: Sheet,
  { slide }: SlideMap,
  prediction: Prediction,
  { entries, threshold, opacity }: { entries: LegendEntry[]; threshold: number; opacity: number },
): Promise<Key[]> {
  const { context, figure } = sheet;
  const inks = inksFor(prediction.targets, entries);
  const grid = mapGrid(slide, prediction);
  const load = (z: number, x: number, y: number) => colouredTile(prediction, [z, x, y], inks, threshold);
  const pixels = new Set<number>();
  await forEachBlock(sheet, { grid, z: grid.getZForResolution(figure.scale, COARSER), load }, (draw, block) => {
    context.globalAlpha = opacity;
    draw(context);
    context.globalAlpha = 1;
    collectPixels(draw, block, pixels);
  });
  const shownIds = inks.filter(({ pixel }) => opacity && pixels.has(pixel)).map(({ classId }) => classId);
  return entries
    .filter(({ id }) => shownIds.includes(id))
    .map(({ name, colour }) => ({
      text: `${name} (model's overlay)`,
      looks: [{ colour, width: 0.5, fill: opacity }],
      form: "outline",
    }));
}

/** Without smoothing, each pixel is exactly the ink of one class. */
function collectPixels(draw: BlockPainter, [x0, y0, x1, y1]: Box, pixels: Set<number>): void {
  const context = blankCanvas(x1 - x0, y1 - y0);
  context.imageSmoothingEnabled = false;
  context.translate(-x0, -y0);
  draw(context);
  let last = 0;
  for (const pixel of new Uint32Array(context.getImageData(0, 0, x1 - x0, y1 - y0).data.buffer)) {
    if (pixel !== last) pixels.add(pixel);
    last = pixel;
  }
}

async function paintFindings(sheet: Sheet, set: FindingSet, marks: Mark[], entries: LegendEntry[]): Promise<Key[]> {
  const large = marks.filter(({ box }) => !sheet.lines.isTiny(box));
  const hasOutlines = large.length <= MOST_OUTLINES;
  if (hasOutlines) await set.fetchOutlines(large);
  const keys: Key[] = [];
  for (const { id, name, colour } of entries) {
    const hasClassColour = colour !== MODEL_COLOUR;
    const looks = [{ colour, width: WIDTH, diamond: hasClassColour, dash: hasClassColour ? DASH : undefined }];
    const draw = (mark: Mark) => sheet.draw(hasOutlines ? set.outlineOf(mark)?.geometry : undefined, mark.box, looks);
    const forms = new Set(marks.filter(({ classId }) => classId === id).map(draw));
    keys.push(...keyFor(`${name} (model)`, looks, forms));
  }
  return keys;
}
