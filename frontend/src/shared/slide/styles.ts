/** How shapes and findings look. Every line has a dark casing, so that it shows on any stain. */
import { asArray } from "ol/color";
import { getCenter, getHeight, getWidth } from "ol/extent";
import type { FeatureLike } from "ol/Feature";
import Point from "ol/geom/Point";
import { Circle, Fill, Stroke, Style } from "ol/style";

export const MODEL_COLOUR = "#00e5ff";
export const REVIEWED_COLOUR = "#6dffb3";
export const REJECTED_COLOUR = "#e8e8e8";
export const MEASUREMENT_COLOUR = "#ffffff";
export const CASING = "rgba(0,0,0,0.55)";
export const CASING_PX = 1.5;
export const SMALLEST_PX = 4;
/** The radii of a point, and of the dot for something too small to draw, less the line's width. */
export const POINT_PX = 2.5;
export const DOT_PX = 1;
export const RING_PX = 1.5;

export interface Appearance {
  colour: string;
  width: number;
  dash?: number[];
  fill?: number;
  /** An area is filled with slanting lines, as only the live preview is. A `SlideCanvas` alone draws them. */
  hatched?: boolean;
  /** A point or dot is a ring. That is what a dash is to a line. */
  hollow?: boolean;
  /** A point or dot is a diamond, which tells a finding from a shape of the same colour. */
  diamond?: boolean;
}

const made = new Map<string, { full: Style[]; dot: Style[] }>();

/** What would be smaller than a few pixels is drawn as a dot: an object left undrawn looks like a miss. */
export function styleFor(appearance: Appearance, feature: FeatureLike, resolution: number): Style[] {
  const key = JSON.stringify(appearance);
  const styles = made.get(key) ?? build(appearance);
  made.set(key, styles);
  const geometry = feature.getGeometry();
  const extent = geometry?.getExtent() ?? [];
  const tiny = Math.max(getWidth(extent), getHeight(extent)) < SMALLEST_PX * resolution;
  return tiny && geometry?.getType() !== "Point" ? styles.dot : styles.full;
}

function build({ colour, width, dash, fill, hollow }: Appearance): { full: Style[]; dot: Style[] } {
  const marker = (radius: number) =>
    hollow
      ? new Circle({ radius: radius + RING_PX, stroke: new Stroke({ color: colour, width: RING_PX }) })
      : new Circle({ radius, fill: new Fill({ color: colour }), stroke: new Stroke({ color: CASING }) });
  const full = [
    new Style({ stroke: new Stroke({ color: CASING, width: width + CASING_PX, lineDash: dash }) }),
    new Style({
      stroke: new Stroke({ color: colour, width, lineDash: dash }),
      fill: fill ? new Fill({ color: [...asArray(colour).slice(0, 3), fill] }) : undefined,
      image: marker(POINT_PX + width),
    }),
  ];
  const centre = (feature: FeatureLike) => new Point(getCenter(feature.getGeometry()?.getExtent() ?? []));
  return { full, dot: [new Style({ image: marker(DOT_PX + width), geometry: centre })] };
}
