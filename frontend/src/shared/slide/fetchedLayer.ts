import { boundingExtent, buffer } from "ol/extent";
import Feature, { type FeatureLike } from "ol/Feature";
import Point from "ol/geom/Point";
import VectorImageLayer from "ol/layer/VectorImage";
import VectorSource from "ol/source/Vector";
import { api } from "../api";
import type { Page } from "../apiTypes";
import type { Geometry, XY } from "../geometry";
import { flip, toMap } from "./frame";
import { type Appearance, styleFor } from "./styles";

/** A read-only layer of the shapes in a paged list. They are fetched when they are first needed. */
export class FetchedLayer<Item extends { geometry: Geometry }> {
  readonly layer: VectorImageLayer;
  private readonly source = new VectorSource();
  private items: Promise<Item[]> | undefined;

  constructor(
    private readonly url: string,
    appearance: (item: Item) => Appearance | Appearance[],
  ) {
    const style = (feature: FeatureLike, scale: number) => {
      const lines = [appearance(feature.get("item"))].flat();
      return lines.flatMap((line) => styleFor(line, feature, scale));
    };
    this.layer = new VectorImageLayer({ source: this.source, style });
  }

  load(): Promise<Item[]> {
    this.items ??= this.fetchAll();
    return this.items;
  }

  show(on: boolean): void {
    this.layer.setVisible(on);
    if (on) void this.load();
  }

  /** The areas that contain the point, and the points within `reach` of it. */
  at(point: XY, reach: number): Item[] {
    const around = buffer(boundingExtent([flip(point)]), reach);
    const points = this.source.getFeaturesInExtent(around).filter((feature) => feature.getGeometry() instanceof Point);
    return [...points, ...this.source.getFeaturesAtCoordinate(flip(point))].map((feature) => feature.get("item"));
  }

  private async fetchAll(): Promise<Item[]> {
    const items: Item[] = [];
    for (let number = 1; ; number++) {
      const page = await api<Page<Item>>("GET", `${this.url}&page_size=2000&page=${number}`);
      this.source.addFeatures(page.results.map((item) => new Feature({ geometry: toMap(item.geometry), item })));
      items.push(...page.results);
      if (page.next === null) return items;
    }
  }
}
