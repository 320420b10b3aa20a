/** Lengths and areas in words, in metric units where the pixel size is known. */
import type { LineString } from "geojson";
import type { Kind } from "../apiTypes";

const UM_IN_A_MM = 1000;
/** From a tenth of a mm² on, µm² have too many digits to read. */
const LARGEST_UM2 = 100_000;

export function isMeasurement({ kind }: { kind: Kind }): boolean {
  return kind === "distance" || kind === "measuring";
}

export function lengthOf({ coordinates }: LineString): number {
  let length = 0;
  for (const [index, [x = 0, y = 0]] of coordinates.entries()) {
    const [lastX = x, lastY = y] = coordinates[index - 1] ?? [];
    length += Math.hypot(x - lastX, y - lastY);
  }
  return length;
}

export function lengthText(lengthPx: number, mpp: number | null): string {
  if (!mpp) return `${figure(lengthPx)} px`;
  const lengthUm = lengthPx * mpp;
  const rounded = lengthUm.toFixed(1);
  return Number(rounded) < UM_IN_A_MM ? `${rounded} µm` : `${(lengthUm / UM_IN_A_MM).toFixed(2)} mm`;
}

export function areaText(areaPx2: number, mpp: number | null): string {
  if (!mpp) return `${figure(areaPx2)} px²`;
  const areaUm2 = areaPx2 * mpp ** 2;
  return areaUm2 < LARGEST_UM2 ? `${figure(areaUm2)} µm²` : `${figure(areaUm2 / UM_IN_A_MM ** 2)} mm²`;
}

/** Three significant digits, but every digit before the point. */
export function figure(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", digits);
}
