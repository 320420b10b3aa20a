import { altKeyOnly, primaryAction, singleClick } from "ol/events/condition";
import type Feature from "ol/Feature";
import Modify from "ol/interaction/Modify";
import type OlMap from "ol/Map";
import type { Shape } from "../../apiTypes";
import type { Geometry, XY } from "../../geometry";
import { rectangle } from "../../slide/clipping";
import { fromMap, toMap } from "../../slide/frame";
import { REACH_PX } from "../../slide/pointerTolerance";
import type { Editor } from "../editor";
import type { ShapeLayer } from "../shapeLayer";
import { distance } from "./tool";

const KINDS_OF_FIXED_FORM = ["box", "distance"];

/** Dragging, adding and removing the vertices of the selected shape. Returns a function that turns it on or off. */
export function vertexEditing(
  map: OlMap,
  layer: ShapeLayer,
  editor: Editor,
  removing: () => boolean,
): (allowed: boolean) => void {
  let allowed = true;
  // From the press to the release, the shape stays as it was grabbed. An answer from the server would otherwise swap
  // the geometry under the pointer, and a colleague's change meanwhile has to become a conflict.
  let held: { feature: Feature; shape: Shape; edited: boolean } | undefined;
  const hold = () => {
    const feature = layer.editable.getArray()[0];
    feature?.set("held", true, true);
    held ??= feature && { feature, shape: feature.get("shape"), edited: false };
  };
  const activate = () => {
    // Switched off during a drag, it would never see the release.
    if (!held) modify.setActive(allowed && layer.mayEditSelected);
  };
  const release = () => {
    const shape: Shape | undefined = held?.feature.get("shape");
    held?.feature.unset("held", true);
    if (held && shape && (held.edited || shape !== held.shape)) held.feature.setGeometry(toMap(shape.geometry));
    held = undefined;
    activate();
  };
  const modify: Modify = new Modify({
    features: layer.editable,
    pixelTolerance: REACH_PX.vertex,
    insertVertexCondition: () => !KINDS_OF_FIXED_FORM.includes(layer.selected?.kind ?? "") && !removing(),
    deleteCondition: (event) => singleClick(event) && (altKeyOnly(event) || removing()),
    condition: (event) => {
      hold();
      return primaryAction(event);
    },
  });
  modify.on("modifystart", hold); // removing a vertex begins only after the release
  modify.on("modifyend", () => {
    const geometry = held?.feature.getGeometry();
    if (!held || !geometry) return;
    const { shape } = held;
    held.edited = true;
    const edited = fromMap(geometry);
    editor.reshape(shape, shape.kind === "box" ? resizedBox(shape.geometry, edited) : edited);
    release();
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, release);
  map.addInteraction(modify);
  layer.selection.onChange(activate);
  return (wanted) => {
    allowed = wanted;
    activate();
  };
}

/** The box after one corner has been dragged: it spans from that corner to the opposite one. */
function resizedBox(before: Geometry, after: Geometry): Geometry {
  const corners = (box: Geometry) => (box.type === "Polygon" ? (box.coordinates[0] ?? []) : []) as XY[];
  const missingFrom = (box: Geometry) => (corner: XY) => corners(box).every((other) => distance(corner, other) > 0);
  const from = corners(before).find(missingFrom(after));
  const to = corners(after).find(missingFrom(before));
  if (!from || !to) return before;
  const [opposite = to] = corners(before).toSorted((a, b) => distance(b, from) - distance(a, from));
  return rectangle(opposite, to);
}
