import type { Box, Geometry } from "../geometry";
import { isArea } from "../slide/clipping";
import { boxOf, linesOf } from "../slide/frame";

const SVG = "http://www.w3.org/2000/svg";

/** A small picture of a geometry. Pictures with the same `frame` can be compared. */
export function shapePreview(geometry: Geometry, frame: Box = boxOf(geometry)): SVGElement {
  const svg = document.createElementNS(SVG, "svg");
  const path = svg.appendChild(document.createElementNS(SVG, "path"));
  const [x0, y0, x1, y1] = frame;
  // A point is a closed line without length, which shows as its round end.
  const end = isArea(geometry) || geometry.type === "Point" ? "Z" : "";
  const lines = linesOf(geometry).map((line) => `M${line.join(" ")}${end}`);
  svg.setAttribute("class", geometry.type === "Point" ? "shape-preview point" : "shape-preview");
  svg.setAttribute("viewBox", `${x0 - 1} ${y0 - 1} ${x1 - x0 + 2} ${y1 - y0 + 2}`);
  path.setAttribute("d", lines.join(""));
  return svg;
}
