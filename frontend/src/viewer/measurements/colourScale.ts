/** The colours of the density map. They grow lighter with the value, so they can be read without telling hues apart. */

type Rgb = [red: number, green: number, blue: number];

/** From dark blue through grey-green to yellow, with no step from red to green. */
const STOPS: Rgb[] = [
  [16, 32, 104],
  [22, 96, 160],
  [40, 156, 160],
  [150, 206, 110],
  [255, 244, 60],
];
/** Below this share of the scale the colour fades out, so that empty tissue stays as it is. */
const FADES_BELOW = 0.06;

export const GRADIENT = `linear-gradient(to right, ${STOPS.map((stop) => `rgb(${stop.join(" ")})`).join(", ")})`;

/** `share` is from 0 to 1. */
export function colourAt(share: number): [...Rgb, alpha: number] {
  const place = Math.min(Math.max(share, 0), 1) * (STOPS.length - 1);
  const from = STOPS[Math.floor(place)] as Rgb;
  const to = STOPS[Math.ceil(place)] as Rgb;
  const mixed = (channel: 0 | 1 | 2) => Math.round(from[channel] + (to[channel] - from[channel]) * (place % 1));
  return [mixed(0), mixed(1), mixed(2), Math.round(255 * Math.min(1, share / FADES_BELOW))];
}

/** The pixels of a picture with one pixel for each value. */
export function pixelsOf(values: number[][], highest: number): Uint8ClampedArray<ArrayBuffer> {
  const palette = new Uint8Array(Array.from({ length: 256 }, (_, step) => colourAt(step / 255)).flat());
  const colours = new Uint32Array(palette.buffer);
  const pixels = new Uint32Array(values.length * (values[0]?.length ?? 0));
  const steps = highest > 0 ? 255 / highest : 0;
  let at = 0;
  for (const row of values) {
    for (const value of row) pixels[at++] = colours[Math.min(255, Math.round(value * steps))] ?? 0;
  }
  return new Uint8ClampedArray(pixels.buffer);
}
