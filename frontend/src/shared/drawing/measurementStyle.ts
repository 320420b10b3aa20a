/** How distances and measuring regions look: white, so that they pass for no class, and with a label. */
import type { Coordinate } from "ol/coordinate";
import { getHeight, getWidth } from "ol/extent";
import type { FeatureLike } from "ol/Feature";
import type MapGeometry from "ol/geom/Geometry";
import LineString from "ol/geom/LineString";
import MultiPoint from "ol/geom/MultiPoint";
import MultiPolygon from "ol/geom/MultiPolygon";
import Point from "ol/geom/Point";
import Polygon from "ol/geom/Polygon";
import { Circle, Fill, Stroke, Style } from "ol/style";
import { SlideText } from "../slide/mirror";
import { MEASUREMENT_COLOUR, styleFor } from "../slide/styles";
import { areaText, lengthText } from "./sizes";

const INK = "#1b1b21";
const REGION_DASH = [12, 5, 1, 5];
const LABEL_OFFSET_PX = 14;
/** A label on something smaller would hide it and its neighbours. */
const SMALLEST_LABELLED_PX = 14;
const END = new Circle({
  radius: 3.5,
  fill: new Fill({ color: MEASUREMENT_COLOUR }),
  stroke: new Stroke({ color: INK, width: 1.5 }),
});

export interface MeasurementLook {
  name: string;
  width: number;
  mpp: number | null;
}

/** The label is worked out from the feature, so that it follows a drag. */
export function measurementStyle(feature: FeatureLike, scale: number, { name, width, mpp }: MeasurementLook): Style[] {
  const geometry = feature.getGeometry() as MapGeometry;
  const isLine = geometry instanceof LineString;
  const dash = isLine ? undefined : REGION_DASH;
  const casing = new Style({ stroke: new Stroke({ color: INK, width: width + 2 }) });
  const styles = [casing, ...styleFor({ colour: MEASUREMENT_COLOUR, width, dash }, feature, scale)];
  const extent = geometry.getExtent();
  if (Math.max(getWidth(extent), getHeight(extent)) < SMALLEST_LABELLED_PX * scale) return styles;
  if (isLine) {
    const ends = new MultiPoint([geometry.getFirstCoordinate(), geometry.getLastCoordinate()]);
    styles.push(new Style({ geometry: ends, image: END }));
    styles.push(label(name, lengthText(geometry.getLength(), mpp), geometry.getCoordinateAt(0.5)));
  } else if (geometry instanceof Polygon || geometry instanceof MultiPolygon) {
    const [left = 0, , right = 0, top = 0] = extent;
    styles.push(label(name, areaText(geometry.getArea(), mpp), geometry.getClosestPoint([(left + right) / 2, top])));
  }
  return styles;
}

function label(name: string, size: string, at: Coordinate): Style {
  const text = new SlideText({
    text: name ? `${name}: ${size}` : size,
    font: "600 12px system-ui, sans-serif",
    offsetY: -LABEL_OFFSET_PX,
    padding: [2, 4, 1, 4],
    fill: new Fill({ color: MEASUREMENT_COLOUR }),
    backgroundFill: new Fill({ color: `${INK}d9` }),
  });
  return new Style({ geometry: new Point(at), text, zIndex: 1 });
}
