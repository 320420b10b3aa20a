/** The density map and the hot spot's circle on the slide. */
import Feature from "ol/Feature";
import ImageLayer from "ol/layer/Image";
import VectorLayer from "ol/layer/Vector";
import ImageSource from "ol/source/Image";
import VectorSource from "ol/source/Vector";
import type { DensityMap } from "../../shared/apiTypes";
import { element } from "../../shared/dom";
import type { Area } from "../../shared/geometry";
import { flipBox, toMap } from "../../shared/slide/frame";
import type { SlideMap } from "../../shared/slide/slideMap";
import { MEASUREMENT_COLOUR, styleFor } from "../../shared/slide/styles";
import { pixelsOf } from "./colourScale";

const OPACITY = 0.72;
/** The map fades once its radius spans more of the screen than this, because she then wants to see the cells. */
const FADES_FROM_PX = 120;
const FAINTEST = 0.12;
const OUTDATED_FADE = 0.6;

export class DensityLayer {
  /** The page puts it on the map, below the shapes. */
  readonly layer: ImageLayer<ImageSource>;
  private readonly circle = new Feature();
  private map: DensityMap | null = null;
  private spot: Area | null = null;
  private isCurrent = false;

  constructor(private readonly slideMap: SlideMap) {
    this.layer = new ImageLayer({ className: "density-map", extent: slideMap.extent });
    this.circle.setStyle((feature, scale) => styleFor({ colour: MEASUREMENT_COLOUR, width: 3 }, feature, scale));
    slideMap.map.addLayer(new VectorLayer({ source: new VectorSource({ features: [this.circle] }), zIndex: 9 }));
    slideMap.view.on("change:resolution", () => this.fade());
  }

  showMap(map: DensityMap | null, isCurrent: boolean): void {
    if (map !== this.map) this.layer.setSource(map && sourceOf(map));
    this.map = map;
    this.isCurrent = isCurrent;
    this.fade();
  }

  showHotSpot(spot: Area | null): void {
    if (spot !== this.spot) this.circle.setGeometry(spot ? toMap(spot) : undefined);
    this.spot = spot;
  }

  private fade(): void {
    if (!this.map) return;
    const radiusOnScreen = this.map.radius_px / this.slideMap.scale;
    const opacity = Math.max(FAINTEST, OPACITY * Math.min(1, FADES_FROM_PX / radiusOnScreen));
    this.layer.setOpacity(this.isCurrent ? opacity : opacity * OUTDATED_FADE);
  }
}

function sourceOf({ values, highest, step_px }: DensityMap): ImageSource {
  const width = values[0]?.length ?? 0;
  const height = values.length;
  const image = element("canvas", { width, height });
  image.getContext("2d")?.putImageData(new ImageData(pixelsOf(values, highest), width, height), 0, 0);
  const extent = flipBox([0, 0, width * step_px, height * step_px]);
  return new ImageSource({ loader: () => ({ image, extent, resolution: step_px }) });
}
