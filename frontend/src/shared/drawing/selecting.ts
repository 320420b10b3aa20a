/** Selecting on the slide with the Move tool: by a click, and with Shift or Ctrl by further clicks or a dragged box. */
import { primaryAction } from "ol/events/condition";
import type Polygon from "ol/geom/Polygon";
import DragBox from "ol/interaction/DragBox";
import type MapBrowserEvent from "ol/MapBrowserEvent";
import type { Shape } from "../apiTypes";
import type { Area, XY } from "../geometry";
import { areaOfBox } from "../slide/clipping";
import { boxOf, flip, fromMap, linesOf } from "../slide/frame";
import { REACH_PX } from "../slide/pointerTolerance";
import type { Drawing } from "./drawing";
import { toast } from "./messages";
import { isMeasurement } from "./sizes";

/** `clicked` gets each plain click, after it has selected a shape or none. */
export function selectOnSlide(drawing: Drawing, clicked: (at: XY) => void): void {
  const { slideMap, toolbox, selection } = drawing;
  const adds = ({ originalEvent }: MapBrowserEvent) =>
    originalEvent.shiftKey || originalEvent.ctrlKey || originalEvent.metaKey || toolbox.mode === "add";

  slideMap.map.on("click", (event) => {
    if (toolbox.name !== "move" || event.originalEvent.altKey || toolbox.mode === "erase") return;
    const at = flip(event.coordinate);
    const shape = shapeAt(drawing, at);
    if (!adds(event)) {
      selection.choose(shape?.id ?? null);
      clicked(at);
    } else if (shape) {
      selection.toggle(shape.id);
    }
  });

  const box = new DragBox({
    className: "selecting-box",
    condition: (event) => toolbox.name === "move" && !toolbox.panning && primaryAction(event) && adds(event),
  });
  box.on("boxdrag", () => toolbox.sketch(fromMap(box.getGeometry())));
  box.on("boxcancel", () => toolbox.sketch(null));
  box.on("boxend", () => {
    toolbox.sketch(null);
    const inside = shapesIn(drawing, box.getGeometry());
    if (inside.length) selection.add(inside.map(({ id }) => id));
    else toast("No shape lies wholly inside that box.");
  });
  slideMap.map.addInteraction(box);
}

function shapeAt({ shapeLayer, slideMap }: Drawing, at: XY): Shape | undefined {
  const met = shapeLayer.at(at, REACH_PX.shape * slideMap.scale).filter((shape) => shapeLayer.shows(shape));
  return met.find(({ plane }) => slideMap.focus.shows(plane)) ?? met[0];
}

/** The annotations in focus that lie wholly inside a box, which is slanted if the slide is turned. */
function shapesIn({ shapeLayer, slideMap }: Drawing, onMap: Polygon): Shape[] {
  const holds = (lines: number[][][]) => lines.flat().every((vertex) => onMap.intersectsCoordinate(flip(vertex)));
  const inside: Shape[] = [];
  for (const { shape, box } of shapeLayer.meeting(boxOf(fromMap(onMap) as Area))) {
    if (isMeasurement(shape) || !shapeLayer.shows(shape) || !slideMap.focus.shows(shape.plane)) continue;
    if (holds(linesOf(areaOfBox(box))) || holds(linesOf(shape.geometry))) inside.push(shape);
  }
  return inside;
}
