/** An object's outline, to lay over the picture of its square. */

import type { Frame } from "../apiTypes";
import type { Geometry } from "../geometry";

const SVG = "http://www.w3.org/2000/svg";

export function outlinePicture({ x, y, side }: Frame, geometry: Geometry): SVGElement {
  const drawing = document.createElementNS(SVG, "svg");
  const outline = document.createElementNS(SVG, "path");
  drawing.setAttribute("viewBox", `${x} ${y} ${side} ${side}`);
  outline.setAttribute("d", pathOf(geometry));
  // A ring or a box follows no edge in the picture, so it hides none, and is harder to make out.
  const isBox = geometry.type === "Polygon" && geometry.coordinates[0]?.length === 5;
  outline.classList.toggle("bold", isBox || geometry.type === "Point");
  drawing.append(outline);
  return drawing;
}

function pathOf(geometry: Geometry): string {
  if (geometry.type === "Point") return `M${geometry.coordinates}m-8,0a8,8 0 1 0 16,0a8,8 0 1 0 -16,0`;
  if (geometry.type === "LineString") return `M${geometry.coordinates.join("L")}`;
  const rings = geometry.type === "Polygon" ? geometry.coordinates : geometry.coordinates.flat();
  return rings.map((ring) => `M${ring.join("L")}Z`).join("");
}
