/** White corners around the shape that a card is about. They leave its outline free, and pass for no shape. */
import { buffer } from "ol/extent";
import Feature from "ol/Feature";
import MultiLineString from "ol/geom/MultiLineString";
import { Stroke, Style } from "ol/style";
import type { Box, Geometry } from "../../shared/geometry";
import { toMap } from "../../shared/slide/frame";
import { CASING, CASING_PX } from "../../shared/slide/styles";

const GAP_PX = 20;
const ARM_PX = 13;
const WIDTH_PX = 2.5;
const STROKES = [
  new Stroke({ color: CASING, width: WIDTH_PX + CASING_PX }),
  new Stroke({ color: "#ffffff", width: WIDTH_PX }),
];

export function bracketsAround(geometry: Geometry): Feature {
  const onMap = toMap(geometry);
  const feature = new Feature(onMap);
  feature.setStyle((_feature, scale) => {
    const corners = cornersOf(buffer(onMap.getExtent(), GAP_PX * scale) as Box, ARM_PX * scale);
    return STROKES.map((stroke) => new Style({ geometry: corners, stroke }));
  });
  return feature;
}

function cornersOf([x0, y0, x1, y1]: Box, arm: number): MultiLineString {
  const corner = (x: number, y: number, alongX: number, alongY: number) => [
    [x + alongX, y],
    [x, y],
    [x, y + alongY],
  ];
  return new MultiLineString([
    corner(x0, y0, arm, arm),
    corner(x1, y0, -arm, arm),
    corner(x1, y1, -arm, -arm),
    corner(x0, y1, arm, -arm),
  ]);
}
