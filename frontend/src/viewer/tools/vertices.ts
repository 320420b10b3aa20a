import type Feature from "ol/Feature";
import Modify from "ol/interaction/Modify";
import type OlMap from "ol/Map";
import { rectangle } from "../clipping";
import type { Editor } from "../editor";
import { fromMap, toMap } from "../frame";
import type { ShapeLayer } from "../shapeLayer";
import type { Geometry, Shape, XY } from "../types";
import { distance } from "./tool";

/** Dragging, adding and (with Alt) removing the vertices of the selected shape. Returns its switch. */
export function vertexEditing(map: OlMap, layer: ShapeLayer, editor: Editor): (allowed: boolean) => void {
  let allowed = true;
  const isBox = () => layer.selected?.kind === "box";
  const modify = new Modify({ features: layer.editable, pixelTolerance: 7, insertVertexCondition: () => !isBox() });
  // The shape as it was when the drag began, so that a colleague's change meanwhile is a conflict and not overwritten.
  let dragged: { feature: Feature; shape: Shape } | undefined;
  modify.on("modifystart", ({ features }) => {
    const feature = features.item(0);
    feature.set("dragged", true, true);
    dragged = { feature, shape: feature.get("shape") };
  });
  modify.on("modifyend", () => {
    const geometry = dragged?.feature.getGeometry();
    if (!dragged || !geometry) return;
    const { feature, shape } = dragged;
    editor.reshape(shape, shape.kind === "box" ? stillABox(shape.geometry, fromMap(geometry)) : fromMap(geometry));
    feature.unset("dragged", true);
    feature.setGeometry(toMap((feature.get("shape") as Shape).geometry));
    dragged = undefined;
    modify.setActive(allowed);
  });
  map.addInteraction(modify);
  return (wanted) => {
    allowed = wanted;
    if (!dragged) modify.setActive(allowed); // switched off during a drag, it would never see the release
  };
}

function stillABox(before: Geometry, after: Geometry): Geometry {
  const corners = (box: Geometry) => (box.type === "Polygon" ? (box.coordinates[0] ?? []) : []) as XY[];
  const missingFrom = (box: Geometry) => (corner: XY) => corners(box).every((other) => distance(corner, other) > 0);
  const [from, to] = [corners(before).find(missingFrom(after)), corners(after).find(missingFrom(before))];
  if (!from || !to) return before;
  const [opposite = to] = corners(before).toSorted((a, b) => distance(b, from) - distance(a, from));
  return rectangle(opposite, to);
}
