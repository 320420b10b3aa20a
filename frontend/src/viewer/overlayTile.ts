/** One tile of the overlay: the maps of all classes, laid over each other. */
import { asArray } from "ol/color";
import type { LegendEntry } from "./legend";

const LENGTH_BYTES = 4;
/** More than any value of a map, so that a target wins wherever it passes the threshold. */
const ON_TOP = 256;

/** How one class's map is drawn. */
export interface Ink {
  classId: number;
  /** The map's place among those of the prediction. */
  index: number;
  /** The four bytes of a pixel. No two inks are quite the same, so that a pixel tells its class. */
  pixel: number;
  onTop: boolean;
}

/** The inks of those of the prediction's maps that are shown. */
export function inksFor(mapIds: number[], entries: LegendEntry[]): Ink[] {
  const inks: Ink[] = [];
  for (const { id, colour, isHidden, isMapOnly } of entries) {
    const index = mapIds.indexOf(id);
    if (isHidden || index < 0) continue;
    const [red = 0, green = 0, blue = 0] = asArray(colour);
    let pixel = pixelOf([red, green, blue, 255]);
    for (let nudge = 1; inks.some((ink) => ink.pixel === pixel); nudge++) {
      pixel = pixelOf([red, green, blue ^ nudge, 255]);
    }
    inks.push({ classId: id, index, pixel, onTop: !isMapOnly });
  }
  return inks;
}

export function pixelOf(rgba: ArrayLike<number>): number {
  return new Uint32Array(Uint8Array.from(rgba).buffer)[0] ?? 0;
}

/** The PNG of each map, from the server's answer. That of an empty map has no bytes. */
export function splitMaps(answer: ArrayBuffer): ArrayBuffer[] {
  const lengths = new DataView(answer);
  const pictures: ArrayBuffer[] = [];
  for (let at = 0; at < answer.byteLength; ) {
    const start = at + LENGTH_BYTES;
    at = start + lengths.getUint32(at, true);
    pictures.push(answer.slice(start, at));
  }
  return pictures;
}

/** Each pixel gets the strongest class that passes the threshold. Targets come before all others. */
export class TileMixer {
  readonly pixels: Uint32Array<ArrayBuffer>;
  private readonly strengths: Uint16Array;

  constructor(
    pixelCount: number,
    private readonly threshold: number,
  ) {
    this.pixels = new Uint32Array(pixelCount);
    this.strengths = new Uint16Array(pixelCount);
  }

  /** `grey` has four bytes for each pixel, as a canvas gives them. */
  add(grey: Uint8ClampedArray, { pixel, onTop }: Ink): void {
    const { pixels, strengths } = this;
    const least = this.threshold * 255;
    const bonus = onTop ? ON_TOP : 0;
    for (let index = 0; index < pixels.length; index++) {
      const value = grey[4 * index] ?? 0;
      if (value <= least || value + bonus <= (strengths[index] ?? 0)) continue;
      strengths[index] = value + bonus;
      pixels[index] = pixel;
    }
  }
}
