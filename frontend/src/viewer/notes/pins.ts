/** The pins of notes on the slide. A pin stands above its spot, and so does not cover it. */
import Feature from "ol/Feature";
import Point from "ol/geom/Point";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Circle, Fill, RegularShape, Stroke, Style } from "ol/style";
import type { XY } from "../../shared/geometry";
import { flip } from "../../shared/slide/frame";
import { SlideText } from "../../shared/slide/mirror";
import type { SlideMap } from "../../shared/slide/slideMap";

const HEAD_PX = 8;
const HEIGHT_PX = 15;
const REACH_PX = 6;
const INK = "#1d1d24";

export interface Pin {
  id: string;
  at: XY;
  isQuestion: boolean;
  isOpened: boolean;
}

export class Pins {
  private readonly source = new VectorSource();
  private readonly layer = new VectorLayer({ source: this.source, zIndex: 100, updateWhileInteracting: true });
  private shown = "";

  constructor(private readonly slideMap: SlideMap) {
    slideMap.map.addLayer(this.layer);
  }

  show(pins: Pin[]): void {
    if (JSON.stringify(pins) === this.shown) return;
    this.shown = JSON.stringify(pins);
    this.source.clear();
    for (const pin of pins) {
      const feature = new Feature(new Point(flip(pin.at)));
      feature.setId(pin.id);
      feature.setStyle(styleOf(pin));
      this.source.addFeature(feature);
    }
  }

  /** The id of the pin at this place of the slide. */
  at(place: XY): string | undefined {
    const { map } = this.slideMap;
    const options = { hitTolerance: REACH_PX, layerFilter: (layer: unknown) => layer === this.layer };
    return map.getFeaturesAtPixel(map.getPixelFromCoordinate(flip(place)), options)[0]?.getId() as string | undefined;
  }
}

function styleOf({ isQuestion, isOpened }: Pin): Style[] {
  const fill = new Fill({ color: isQuestion ? "#ffd166" : "#ffffff" });
  const stroke = new Stroke({ color: INK, width: isOpened ? 2.5 : 1 });
  const tip = { points: 3, radius: 6, angle: Math.PI, displacement: [0, 6], fill: new Fill({ color: INK }) };
  const head = new Circle({ radius: HEAD_PX + (isOpened ? 1 : 0), displacement: [0, HEIGHT_PX], fill, stroke });
  const sign = new SlideText({
    text: isQuestion ? "?" : "≡",
    font: "bold 12px system-ui, sans-serif",
    offsetY: 1 - HEIGHT_PX,
    fill: new Fill({ color: INK }),
  });
  return [new Style({ image: new RegularShape(tip) }), new Style({ image: head, text: sign })];
}
