/** Brightness, contrast, gamma and white balance, as tables from each stored value to the one that is shown. */

export type Rgb = [red: number, green: number, blue: number];

export interface Colours {
  /** From -100, which halves the light, to 100, which doubles it. */
  brightness: number;
  /** From -100, which halves the differences from middle grey, to 100, which doubles them. */
  contrast: number;
  /** Above 1, the middle tones are lighter. */
  gamma: number;
  /** The colour of empty glass, which is shown as white. */
  white: Rgb | null;
}

export type ColourTables = [red: Uint8ClampedArray, green: Uint8ClampedArray, blue: Uint8ClampedArray];

export const TRUE_COLOURS: Colours = { brightness: 0, contrast: 0, gamma: 1, white: null };

/** Glass under a dim or yellow lamp is still brighter than this in its brightest colour. */
const DARKEST_GLASS = 120;
/** Its weakest colour has at least this share of the strongest. */
const LEAST_GLASS_BALANCE = 0.6;
/** Glass is even: the middle four fifths of its values lie within this range. */
const WIDEST_GLASS_SPREAD = 20;

/** What has been changed, in words for a figure's caption. */
export function changesOf({ brightness, contrast, gamma, white }: Colours): string[] {
  const changes = white ? ["white balance"] : [];
  if (brightness) changes.push(`brightness ×${factorOf(brightness).toFixed(2)}`);
  if (contrast) changes.push(`contrast ×${factorOf(contrast).toFixed(2)}`);
  if (gamma !== 1) changes.push(`gamma ${gamma}`);
  return changes;
}

/** Null where nothing changes. */
export function tablesOf(colours: Colours): ColourTables | null {
  if (!changesOf(colours).length) return null;
  const [red, green, blue] = colours.white ?? [255, 255, 255];
  return [tableOf(red, colours), tableOf(green, colours), tableOf(blue, colours)];
}

/** Changes all that is on the canvas. A canvas's own `filter` would do nothing in Safari. */
export function recolour(context: CanvasRenderingContext2D, [red, green, blue]: ColourTables): void {
  const image = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const { data } = image;
  for (let at = 0; at < data.length; at += 4) {
    data[at] = red[data[at] as number] as number;
    data[at + 1] = green[data[at + 1] as number] as number;
    data[at + 2] = blue[data[at + 2] as number] as number;
  }
  context.putImageData(image, 0, 0);
}

/** The colour of a patch of empty glass. Null if it is too dark, too coloured or too uneven to be that. */
export function glassColour({ data }: Pick<ImageData, "data">): Rgb | null {
  const channels: number[][] = [[], [], []];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] !== 255) continue;
    for (const [offset, values] of channels.entries()) values.push(data[at + offset] ?? 0);
  }
  for (const values of channels) values.sort((a, b) => a - b);
  const quantile = (values: number[], share: number) => values[Math.floor(share * values.length)] ?? 0;
  const isEven = channels.every((values) => quantile(values, 0.9) - quantile(values, 0.1) <= WIDEST_GLASS_SPREAD);
  const colour = channels.map((values) => quantile(values, 0.5)) as Rgb;
  const strongest = Math.max(...colour);
  const isPale = strongest >= DARKEST_GLASS && Math.min(...colour) >= LEAST_GLASS_BALANCE * strongest;
  return isEven && isPale ? colour : null;
}

function tableOf(white: number, { brightness, contrast, gamma }: Colours): Uint8ClampedArray {
  return Uint8ClampedArray.from({ length: 256 }, (_, stored) => {
    const lit = (stored / white) * factorOf(brightness);
    const spread = 0.5 + (lit - 0.5) * factorOf(contrast);
    return 255 * Math.max(0, spread) ** (1 / gamma);
  });
}

function factorOf(setting: number): number {
  return 2 ** (setting / 100);
}
