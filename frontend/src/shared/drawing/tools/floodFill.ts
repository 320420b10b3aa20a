import { contours } from "d3-contour";
import type { Position } from "geojson";

const LEAST_TOLERANCE = 12;
// Taking too little is mended by dragging on; a leak into stained tissue has to be erased.
const CAUTION = 0.85;

/**
 * The outline of what looks like the centre of a square picture and is connected to it, within the inscribed circle.
 * "Looks like" is decided by Otsu's split of the colour distances, so it adapts to faint and to strong stains.
 */
export function similarArea({ data, width }: Pick<ImageData, "data" | "width">): Position[][][] {
  const radius = (width - 1) / 2;
  const centre = radius * width + radius;
  const channel = (index: number, offset: number) => data[4 * index + offset] ?? 0;
  const distances = Array.from({ length: width * width }, (_, index) => {
    const outside = Math.hypot((index % width) - radius, Math.floor(index / width) - radius) > radius;
    if (outside || channel(index, 3) < 255) return Number.POSITIVE_INFINITY;
    return Math.hypot(...[0, 1, 2].map((offset) => channel(index, offset) - channel(centre, offset)));
  });
  const tolerance = Math.max(LEAST_TOLERANCE, CAUTION * otsu(distances.filter(Number.isFinite)));
  const inside = new Array<number>(width * width).fill(0);
  const waiting = [centre];
  for (let index = waiting.pop(); index !== undefined; index = waiting.pop()) {
    if (inside[index] !== 0 || (distances[index] ?? Number.POSITIVE_INFINITY) > tolerance) continue;
    inside[index] = 1;
    waiting.push(index - 1, index + 1, index - width, index + width);
  }
  // Only outer rings: a hypha's pale lumen belongs to the hypha.
  return contours()
    .size([width, width])
    .contour(inside, 0.5)
    .coordinates.map((rings) => rings.slice(0, 1));
}

function otsu(values: number[]): number {
  const sorted = Float32Array.from(values).sort();
  const total = sorted.reduce((sum, value) => sum + value, 0);
  let sumBelow = 0;
  let best = 0;
  let threshold = 0;
  sorted.forEach((value, index) => {
    sumBelow += value;
    const low = index + 1;
    const high = sorted.length - low;
    const betweenVariance = high ? low * high * (sumBelow / low - (total - sumBelow) / high) ** 2 : 0;
    if (betweenVariance > best) {
      best = betweenVariance;
      threshold = value;
    }
  });
  return threshold;
}
