/** How a slide lies on the screen, and the geometry of a turned view. */
import type { Area, XY } from "../geometry";

/** The slide is first flipped left to right, and then turned clockwise. */
export interface Orientation {
  degrees: number;
  flipped: boolean;
}

export const AS_SCANNED: Orientation = { degrees: 0, flipped: false };

/** The same orientation with its angle above -180 and up to 180 degrees, to a tenth. */
export function normalised({ degrees, flipped }: Orientation): Orientation {
  const tenths = ((Math.round(degrees * 10) % 3600) + 3600) % 3600;
  return { degrees: (tenths > 1800 ? tenths - 3600 : tenths) / 10, flipped };
}

export function turnedBy({ degrees, flipped }: Orientation, further: number): Orientation {
  return normalised({ degrees: degrees + further, flipped });
}

/** What is on the screen now, with left and right swapped. */
export function mirrored({ degrees, flipped }: Orientation): Orientation {
  return normalised({ degrees: -degrees, flipped: !flipped });
}

/** OpenLayers turns first, and its picture is flipped afterwards. That reverses the angle. */
export function viewRotation({ degrees, flipped }: Orientation): number {
  return ((flipped ? -degrees : degrees) * Math.PI) / 180 || 0;
}

/** A step on the screen, as a step of the same length on the slide. */
export function ontoSlide([right, down]: XY, { degrees, flipped }: Orientation): XY {
  const [x, y] = turn([right, down], -degrees);
  return [flipped ? -x : x, y];
}

/** A step on the slide, as a step of the same length on the screen. */
export function ontoScreen([x, y]: XY, { degrees, flipped }: Orientation): XY {
  return turn([flipped ? -x : x, y], degrees);
}

/** The width and height on the screen of a box of the slide, or the other way round. */
export function turnedSize([width, height]: XY, { degrees }: Orientation): XY {
  const [cos, sin] = turn([1, 0], degrees).map(Math.abs) as XY;
  return [width * cos + height * sin, width * sin + height * cos];
}

/** The rectangle between two opposite corners on the slide whose sides run along the screen's edges. */
export function screenRectangle(from: XY, to: XY, orientation: Orientation): Area {
  const [width] = ontoScreen([to[0] - from[0], to[1] - from[1]], orientation);
  const [x, y] = ontoSlide([width, 0], orientation);
  return { type: "Polygon", coordinates: [[from, [from[0] + x, from[1] + y], to, [to[0] - x, to[1] - y], from]] };
}

/** The part of the slide under a picture of this size, in level-0 pixels, around a centre. */
export function areaAround([x, y]: XY, [width, height]: XY, orientation: Orientation): Area {
  const [right, down] = ontoSlide([width / 2, height / 2], orientation);
  return screenRectangle([x - right, y - down], [x + right, y + down], orientation);
}

function turn([x, y]: XY, degrees: number): XY {
  const radians = (degrees * Math.PI) / 180;
  // Quarter turns are exact, so that a rectangle stays one.
  const exact = degrees % 90 ? (value: number) => value : Math.round;
  const cos = exact(Math.cos(radians));
  const sin = exact(Math.sin(radians));
  return [x * cos - y * sin, x * sin + y * cos];
}
