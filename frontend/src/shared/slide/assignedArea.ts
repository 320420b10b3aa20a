/** The part of the slide that is to be outlined. The rest is dimmed, but stays there for context. */
import { createEmpty, type Extent, extend } from "ol/extent";
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { Fill, Style } from "ol/style";
import type { Area, SlideLayout } from "../geometry";
import { areaOfBox, difference, rectangle } from "./clipping";
import { flipBox, toMap } from "./frame";
import type { SlideMap } from "./slideMap";
import { REVIEWED_COLOUR, styleFor } from "./styles";

const PADDING = [30, 30, 50, 30];

export class AssignedArea {
  readonly regions: Extent[];

  constructor(
    private readonly slideMap: SlideMap,
    slide: SlideLayout,
    area: Area,
  ) {
    const polygons = area.type === "Polygon" ? [area.coordinates] : area.coordinates;
    const edges = polygons.map((coordinates) => toMap({ type: "Polygon", coordinates }));
    this.regions = edges.map((edge) => edge.getExtent());
    const source = new VectorSource<Feature>();
    const outside = difference(rectangle([0, 0], [slide.width, slide.height]), area);
    if (outside) {
      const shade = new Feature(toMap(outside));
      shade.setStyle(new Style({ fill: new Fill({ color: "rgba(0,0,0,0.35)" }) }));
      source.addFeature(shade);
    }
    source.addFeatures(edges.map((edge) => new Feature(edge)));
    const appearance = { colour: REVIEWED_COLOUR, width: 2, dash: [10, 7] };
    slideMap.map.addLayer(new VectorLayer({ source, style: (feature, scale) => styleFor(appearance, feature, scale) }));
  }

  /** Fits the view to one region or, without an index, to all of them. */
  show(index?: number): void {
    const all = this.regions.reduce((sum, region) => extend(sum, region), createEmpty());
    this.slideMap.view.fit(this.regions[index ?? -1] ?? all, { padding: PADDING });
  }

  box(index: number): Area {
    const [x0, y0, x1, y1] = flipBox(this.regions[index] ?? []);
    return rectangle([x0, y0], [x1, y1]);
  }

  /** Whether some of the region is on the screen, at no less than half the size that would fill it. */
  isInView(region: Extent): boolean {
    const { view, scale } = this.slideMap;
    return this.slideMap.isInView(areaOfBox(flipBox(region))) && scale <= 2 * view.getResolutionForExtent(region);
  }
}
