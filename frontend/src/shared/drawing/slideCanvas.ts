/** A canvas over a box of the slide. It draws shapes as `styleFor` styles them on other layers. */
import type { Position } from "geojson";
import { buffer, containsExtent, getHeight, getWidth } from "ol/extent";
import type { Area, Box, Geometry } from "../geometry";
import { areaOfBox, intersection, isArea } from "../slide/clipping";
import { linesOf } from "../slide/frame";
import { type Appearance, CASING, CASING_PX, DOT_PX, POINT_PX, RING_PX, SMALLEST_PX } from "../slide/styles";

/** One dot stands for all in a square of this side. It is less than a dot's width, so no place stays bare. */
const DOT_SPACING_PX = 3;
const VERTEX_SPACING_PX = 0.7;
const DASHED_REACH_PX = 2000;
const HATCH_PX = 11;
const ERASED_EDGE_PX = 4;
const CAPTION_PX = 12;
const CAPTION_OFFSET_PX = 6;

/** Dots are stamped from a small picture, which is far faster than drawing circles. */
interface Stamp {
  picture: OffscreenCanvas;
  taken: Uint8Array;
}

/** How the finished canvas is shown: turned clockwise by `rotation` radians, and then mirrored. */
export interface Turn {
  rotation: number;
  mirrored: boolean;
}

export class SlideCanvas {
  isBlank = true;
  private readonly context: CanvasRenderingContext2D;
  private readonly dots = new Map<Appearance, Stamp>();
  private readonly points = new Map<Appearance, Stamp>();
  private readonly hatchings = new Map<string, CanvasPattern>();
  private readonly columns: number;
  private readonly rows: number;
  private unflushed = false;

  /** `scale` is level-0 pixels to a CSS pixel, and `ratio` the screen's pixels to a CSS pixel. */
  constructor(
    readonly element: HTMLCanvasElement,
    readonly box: Box,
    readonly scale: number,
    readonly ratio: number,
    readonly turn: Turn = { rotation: 0, mirrored: false },
  ) {
    const width = getWidth(box) / scale;
    const height = getHeight(box) / scale;
    element.width = Math.round(width * ratio);
    element.height = Math.round(height * ratio);
    this.columns = Math.ceil(width / DOT_SPACING_PX) + 2;
    this.rows = Math.ceil(height / DOT_SPACING_PX) + 2;
    this.context = element.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
    this.context.lineJoin = "round";
    this.context.lineCap = "round";
    Object.assign(element.style, { position: "absolute", transformOrigin: "top left" });
  }

  /** Move it to where its box lies in the view. */
  place(view: Box, scale: number): void {
    const left = (this.box[0] - view[0]) / scale;
    const top = (this.box[1] - view[1]) / scale;
    const zoom = this.scale / scale / this.ratio;
    this.element.style.transform = `translate(${left.toFixed(2)}px, ${top.toFixed(2)}px) scale(${zoom})`;
  }

  /** A browser puts off drawing until the pixels are asked for, and would then do all of it in one frame. */
  flush(): void {
    if (this.unflushed) this.context.getImageData(0, 0, 1, 1);
    this.unflushed = false;
  }

  isTiny(box: Box): boolean {
    return Math.max(getWidth(box), getHeight(box)) < SMALLEST_PX * this.scale;
  }

  /** What would be smaller than a few pixels is drawn as a dot: an object left undrawn looks like a miss. */
  draw(geometry: Geometry, box: Box, appearance: Appearance): void {
    if (this.isTiny(box)) this.dot(box, appearance);
    else this.outline(appearance.dash && isArea(geometry) ? this.nearPart(geometry, box) : geometry, appearance);
  }

  /** Removes what has been drawn in an area, and along its edge. */
  erase(area: Area): void {
    const { context } = this;
    context.save();
    context.globalCompositeOperation = "destination-out";
    Object.assign(context, { fillStyle: "#000000", strokeStyle: "#000000", lineWidth: ERASED_EDGE_PX * this.ratio });
    context.setLineDash([]);
    context.beginPath();
    for (const line of linesOf(area)) this.trace(line);
    context.fill("evenodd");
    context.stroke();
    context.restore();
    this.unflushed = true;
  }

  /** At the middle of a box, or a larger one for a point. `wanted` is only asked where there is no dot yet. */
  dot([x0, y0, x1, y1]: Box, appearance: Appearance, wanted?: () => boolean): void {
    const { box, scale, ratio } = this;
    const x = Math.min(Math.max((x0 + x1) / 2, box[0]), box[2]);
    const y = Math.min(Math.max((y0 + y1) / 2, box[1]), box[3]);
    // The squares are fixed to the slide, so that the same dots are chosen after panning.
    const side = DOT_SPACING_PX * scale;
    const row = Math.floor(y / side) - Math.floor(box[1] / side);
    const square = row * this.columns + Math.floor(x / side) - Math.floor(box[0] / side);
    const { picture, taken } = this.stamp(appearance, x0 === x1 && y0 === y1);
    if (taken[square] || wanted?.() === false) return;
    taken[square] = 1;
    const left = ((x - box[0]) / scale) * ratio;
    const top = ((y - box[1]) / scale) * ratio;
    this.context.drawImage(picture, Math.round(left - picture.width / 2), Math.round(top - picture.height / 2));
    this.isBlank = false;
    this.unflushed = true;
  }

  /** Stretches a picture over a box, without blurring its pixels. */
  picture(image: ImageData, [x0, y0, x1, y1]: Box): void {
    const { context, box } = this;
    const source = new OffscreenCanvas(image.width, image.height);
    source.getContext("2d", { willReadFrequently: true })?.putImageData(image, 0, 0);
    const zoom = this.ratio / this.scale;
    context.imageSmoothingEnabled = false;
    context.drawImage(source, (x0 - box[0]) * zoom, (y0 - box[1]) * zoom, (x1 - x0) * zoom, (y1 - y0) * zoom);
    this.isBlank = false;
    this.unflushed = true;
  }

  /** A few characters above and to the right of a point, upright however the canvas is turned. */
  caption([left, top]: Box, text: string): void {
    const { context, box, scale, ratio, turn } = this;
    const x = CAPTION_OFFSET_PX * ratio;
    const y = -CAPTION_OFFSET_PX * ratio;
    context.translate(((left - box[0]) / scale) * ratio, ((top - box[1]) / scale) * ratio);
    context.rotate(-turn.rotation);
    context.scale(turn.mirrored ? -1 : 1, 1);
    context.font = `bold ${CAPTION_PX * ratio}px system-ui, sans-serif`;
    context.setLineDash([]);
    context.lineWidth = 2 * CASING_PX * ratio;
    context.strokeStyle = "#000000";
    context.strokeText(text, x, y);
    context.fillStyle = "#ffffff";
    context.fillText(text, x, y);
    context.resetTransform();
    this.unflushed = true;
  }

  private stamp(appearance: Appearance, isPoint: boolean): Stamp {
    const stamps = isPoint ? this.points : this.dots;
    let stamp = stamps.get(appearance);
    if (!stamp) {
      const radius = (isPoint ? POINT_PX : DOT_PX) + appearance.width;
      const solid = appearance.diamond ? diamond : disc;
      const picture = (appearance.hollow ? ring : solid)(appearance.colour, radius, this.ratio);
      stamp = { picture, taken: new Uint8Array(this.columns * this.rows) };
      stamps.set(appearance, stamp);
    }
    return stamp;
  }

  /** Clips the area, because every dash costs time, even far outside the canvas. */
  private nearPart(area: Area, box: Box): Area | null {
    const near = buffer(this.box, DASHED_REACH_PX * this.scale) as Box;
    return containsExtent(near, box) ? area : intersection(area, areaOfBox(near));
  }

  private outline(geometry: Geometry | null, { colour, width, dash = [], fill, hatched }: Appearance): void {
    if (!geometry) return;
    const { context, ratio } = this;
    context.beginPath();
    for (const line of linesOf(geometry)) this.trace(line);
    if (fill && isArea(geometry)) {
      context.fillStyle = colour;
      context.globalAlpha = fill;
      context.fill("evenodd");
      context.globalAlpha = 1;
    }
    if (hatched && isArea(geometry)) {
      context.fillStyle = this.hatching(colour);
      context.fill("evenodd");
    }
    context.setLineDash(dash.map((length) => length * ratio));
    context.strokeStyle = CASING;
    context.lineWidth = (width + CASING_PX) * ratio;
    context.stroke();
    context.strokeStyle = colour;
    context.lineWidth = width * ratio;
    context.stroke();
    this.isBlank = false;
    this.unflushed = true;
  }

  private hatching(colour: string): CanvasPattern {
    const pattern = this.hatchings.get(colour) ?? this.context.createPattern(hatch(colour, this.ratio), "repeat");
    this.hatchings.set(colour, pattern as CanvasPattern);
    return pattern as CanvasPattern;
  }

  private trace(line: Position[]): void {
    const { context, box } = this;
    const zoom = this.ratio / this.scale;
    const spacing = VERTEX_SPACING_PX * this.scale;
    let lastX = Infinity;
    let lastY = Infinity;
    for (let index = 0; index < line.length; index++) {
      const x = line[index]?.[0] ?? 0;
      const y = line[index]?.[1] ?? 0;
      if (Math.abs(x - lastX) < spacing && Math.abs(y - lastY) < spacing && index < line.length - 1) continue;
      if (index) context.lineTo((x - box[0]) * zoom, (y - box[1]) * zoom);
      else context.moveTo((x - box[0]) * zoom, (y - box[1]) * zoom);
      lastX = x;
      lastY = y;
    }
  }
}

function hatch(colour: string, ratio: number): OffscreenCanvas {
  const side = Math.round(HATCH_PX * ratio);
  const picture = new OffscreenCanvas(side, side);
  const context = picture.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  for (const shift of [-side, 0, side]) {
    context.moveTo(shift - side, 2 * side);
    context.lineTo(shift + 2 * side, -side);
  }
  Object.assign(context, { strokeStyle: colour, lineWidth: ratio });
  context.stroke();
  return picture;
}

function ring(colour: string, innerRadius: number, ratio: number): OffscreenCanvas {
  const radius = innerRadius + RING_PX;
  const side = Math.ceil((2 * radius + RING_PX + CASING_PX) * ratio);
  const picture = new OffscreenCanvas(side, side);
  const context = picture.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  context.arc(side / 2, side / 2, radius * ratio, 0, 2 * Math.PI);
  Object.assign(context, { strokeStyle: CASING, lineWidth: (RING_PX + CASING_PX) * ratio });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: RING_PX * ratio });
  context.stroke();
  return picture;
}

function disc(colour: string, radius: number, ratio: number): OffscreenCanvas {
  const side = Math.ceil((2 * radius + 1) * ratio);
  const picture = new OffscreenCanvas(side, side);
  const context = picture.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  Object.assign(context, { fillStyle: colour, strokeStyle: CASING, lineWidth: ratio });
  context.arc(side / 2, side / 2, radius * ratio, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
  return picture;
}

function diamond(colour: string, radius: number, ratio: number): OffscreenCanvas {
  const side = Math.ceil((2 * radius + 3) * ratio);
  const picture = new OffscreenCanvas(side, side);
  const context = picture.getContext("2d", { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  Object.assign(context, { fillStyle: colour, strokeStyle: CASING, lineWidth: ratio });
  const edge = (radius + 0.5) * Math.SQRT2 * ratio;
  context.translate(side / 2, side / 2);
  context.rotate(Math.PI / 4);
  context.rect(-edge / 2, -edge / 2, edge, edge);
  context.fill();
  context.stroke();
  return picture;
}
