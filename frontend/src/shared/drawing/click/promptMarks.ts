/** Shows on the slide where she has clicked to add or to cut, and the box that she has dragged. */
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Circle, Fill, Stroke, Style, Text } from "ol/style";
import { areaOfBox } from "../../slide/clipping";
import { toMap } from "../../slide/frame";
import { styleFor } from "../../slide/styles";
import type { Prompts } from "./server";

const BOX = { colour: "#ffffff", width: 1, dash: [4, 4] };
const INSIDE = signStyle("+", "#000000", "#ffffff");
const OUTSIDE = signStyle("−", "#ffffff", "#000000");

export class PromptMarks {
  private readonly source = new VectorSource({ useSpatialIndex: false });
  readonly layer = new VectorLayer({ source: this.source, zIndex: 9 });
  private shown = "[]";

  show(prompts: Prompts[]): void {
    const wanted = JSON.stringify(prompts);
    if (wanted === this.shown) return;
    this.shown = wanted;
    this.source.clear();
    for (const { points, box } of prompts) {
      if (box) {
        const frame = new Feature(toMap(areaOfBox(box)));
        frame.setStyle((feature, scale) => styleFor(BOX, feature, scale));
        this.source.addFeature(frame);
      }
      for (const { x, y, inside } of points) {
        const sign = new Feature(toMap({ type: "Point", coordinates: [x, y] }));
        sign.setStyle(inside ? INSIDE : OUTSIDE);
        this.source.addFeature(sign);
      }
    }
  }
}

function signStyle(text: string, color: string, background: string): Style {
  return new Style({
    image: new Circle({ radius: 6, fill: new Fill({ color: background }), stroke: new Stroke({ color }) }),
    text: new Text({ text, font: "bold 12px sans-serif", offsetY: 1, fill: new Fill({ color }) }),
  });
}
