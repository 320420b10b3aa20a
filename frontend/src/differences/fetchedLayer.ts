import Feature, { type FeatureLike } from "ol/Feature";
import VectorImageLayer from "ol/layer/VectorImage";
import VectorSource from "ol/source/Vector";
import { api, type Page } from "../shared/api";
import { flip, toMap } from "../viewer/frame";
import { type Look, styleFor } from "../viewer/styles";
import type { Area, XY } from "../viewer/types";

/** Areas from a paged address, to look at only. They are fetched when first needed. */
export class FetchedLayer<Item extends { geometry: Area }> {
  readonly layer: VectorImageLayer;
  private readonly source = new VectorSource();
  private items: Promise<Item[]> | undefined;

  constructor(
    private readonly url: string,
    look: (item: Item) => Look,
  ) {
    const style = (feature: FeatureLike, scale: number) => styleFor(look(feature.get("item")), feature, scale);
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

  at(point: XY): Item[] {
    return this.source.getFeaturesAtCoordinate(flip(point)).map((feature) => feature.get("item"));
  }

  private async fetchAll(): Promise<Item[]> {
    const items: Item[] = [];
    for (let number = 1, more = true; more; number++) {
      const page = await api<Page<Item>>("GET", `${this.url}&page_size=2000&page=${number}`);
      this.source.addFeatures(page.results.map((item) => new Feature({ geometry: toMap(item.geometry), item })));
      items.push(...page.results);
      more = page.next !== null;
    }
    return items;
  }
}
