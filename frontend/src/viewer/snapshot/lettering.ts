/** A snapshot's scale bar and legend. Lengths are in the figure's units of half a point. */
import { getCenter } from "ol/extent";
import { element } from "../../shared/dom";
import { SlideCanvas } from "../../shared/drawing/slideCanvas";
import type { Box, XY } from "../../shared/geometry";
import { areaOfBox } from "../../shared/slide/clipping";
import { blankCanvas, type Key, type Sheet } from "./sheet";

const LETTERS = 16;
const MARGIN = 10;
const PADDING = 6;
const BAR_HEIGHT = 4;
const ROW_HEIGHT = 24;
const SAMPLE_WIDTH = 28;
const KEY_GAP = 20;
const INK = "#000000";
const PAPER = "#ffffff";

/** In the lower right corner, on a white field so that it shows on any stain. */
export function paintScaleBar({ context, figure }: Sheet, mpp: number): void {
  const { pixels, text } = figure.scaleBar(mpp);
  const { unit } = figure;
  context.font = fontOf(unit);
  const width = Math.max(pixels, context.measureText(text).width) + 2 * PADDING * unit;
  const height = (LETTERS + BAR_HEIGHT + 2.5 * PADDING) * unit;
  const middle = figure.width - MARGIN * unit - width / 2;
  const top = figure.height - MARGIN * unit - height;
  context.fillStyle = PAPER;
  context.fillRect(middle - width / 2, top, width, height);
  Object.assign(context, { fillStyle: INK, textAlign: "center", textBaseline: "middle" });
  context.fillText(text, middle, top + (PADDING + LETTERS / 2) * unit);
  const barTop = Math.round(top + height - (PADDING + BAR_HEIGHT) * unit);
  context.fillRect(Math.round(middle - pixels / 2), barTop, pixels, Math.round(BAR_HEIGHT * unit));
}

/** The picture with the legend below it, where that covers no tissue. */
export function withLegend({ context: picture, figure }: Sheet, keys: Key[]): HTMLCanvasElement {
  if (!keys.length) return picture.canvas;
  const { unit } = figure;
  const width = figure.width / unit;
  picture.font = fontOf(unit);
  const widths = keys.map(({ text }) => SAMPLE_WIDTH + picture.measureText(text).width / unit);
  const places = inRows(widths, width);
  const height = (places.at(-1)?.[1] ?? 0) + ROW_HEIGHT;
  const context = blankCanvas(figure.width, figure.height + Math.ceil(height * unit));
  context.fillStyle = PAPER;
  context.fillRect(0, 0, figure.width, context.canvas.height);
  context.drawImage(picture.canvas, 0, 0);
  Object.assign(context, { fillStyle: INK, font: fontOf(unit), textBaseline: "middle" });
  const samples = new SlideCanvas(element("canvas", {}), [0, 0, width, height], 1, unit);
  for (const [index, key] of keys.entries()) {
    const [x, y] = places[index] ?? [0, 0];
    const middle = y + ROW_HEIGHT / 2;
    paintSample(samples, key, [x + 3, middle - 6, x + SAMPLE_WIDTH - 7, middle + 6]);
    const room = (width - x - SAMPLE_WIDTH) * unit;
    context.fillText(key.text, (x + SAMPLE_WIDTH) * unit, figure.height + middle * unit, room);
  }
  context.drawImage(samples.element, 0, figure.height);
  return context.canvas;
}

/** The upper left corner of each key. */
function inRows(widths: number[], room: number): XY[] {
  const places: XY[] = [];
  let x = 0;
  let y = PADDING;
  for (const width of widths) {
    if (x && x + width > room) {
      x = 0;
      y += ROW_HEIGHT;
    }
    places.push([x, y]);
    x += width + KEY_GAP;
  }
  return places;
}

function paintSample(samples: SlideCanvas, { looks, form }: Key, box: Box): void {
  const middle = getCenter(box);
  for (const appearance of looks) {
    if (form === "outline") samples.draw(areaOfBox(box), box, appearance);
    else samples.dot(form === "point" ? ([...middle, ...middle] as Box) : box, appearance);
  }
}

function fontOf(unit: number): string {
  return `${LETTERS * unit}px Arial, Helvetica, sans-serif`;
}
