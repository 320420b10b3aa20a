/** What the density map and the hot spot are of, and the server's answers about them. */
import type { DensityClass, DensityMap, HotSpot } from "../../shared/apiTypes";
import { figure } from "../../shared/drawing/sizes";
import type { Basis } from "./basis";
import { LiveAnswer, type Question } from "./liveAnswer";
import { percent } from "./tables";

export interface DensityServer {
  classes(): Promise<{ classes: DensityClass[] }>;
  map(query: string): Promise<DensityMap>;
  hotSpot(query: string): Promise<HotSpot>;
}

export class Density {
  onChange: () => void = () => {};
  showsMap = false;
  showsHotSpot = false;
  /** The id of a class, or null for all types that are shown. */
  chosenId: number | null = null;
  /** In µm, or in pixels where their size is unknown. Null leaves it to the server. */
  radius: number | null = null;
  /** In mm², or in megapixels. */
  hotSpotArea = 1;
  /** Whether its controls are on the screen. */
  showsSettings = false;
  readonly map = new LiveAnswer<DensityMap>(() => this.onChange());
  readonly hotSpot = new LiveAnswer<HotSpot>(() => this.onChange());
  private readonly offered = new LiveAnswer<{ classes: DensityClass[] }>(() => this.update());

  constructor(
    private readonly basis: Basis,
    private readonly server: DensityServer,
    private readonly isHidden: (classId: number) => boolean,
  ) {}

  get classes(): DensityClass[] {
    return this.offered.value?.classes ?? [];
  }

  /** The types of object that add up to "all". */
  get types(): DensityClass[] {
    return this.classes.filter(({ is_region, is_learnt }) => is_learnt && !is_region);
  }

  /** The classes that count. Without types of object, the first class stands in for "all". */
  get counted(): DensityClass[] {
    const { classes, types } = this;
    const chosen = classes.find(({ id }) => id === this.chosenId);
    if (chosen) return [chosen];
    return types.length ? types.filter(({ id }) => !this.isHidden(id)) : classes.slice(0, 1);
  }

  get title(): string {
    const { counted } = this;
    if (counted.length === 1) return counted[0]?.name ?? "";
    return counted.length === this.types.length ? "all types" : "shown types";
  }

  /** Why nothing can be asked yet. */
  get obstacle(): string {
    if (!this.offered.value) return this.offered.status;
    return this.counted.length ? "" : "All types are hidden.";
  }

  get hotSpotText(): string {
    const spot = this.hotSpot.value;
    if (!spot) return "";
    if (!spot.geometry) return `There is no hot spot of ${this.title} on this slide.`;
    const area = `${figure(spot.area)} ${spot.area_unit}`;
    const cut = spot.is_cut ? " The image has no room for more." : "";
    if (spot.count === null) return `Hot spot of ${this.title}: ${percent(spot.share)} of ${area}.${cut}`;
    return `Hot spot of ${this.title}: ${figure(spot.count)} in ${area}.${cut}`;
  }

  update(): void {
    const isWanted = this.basis.isKnown && (this.showsSettings || this.showsMap || this.showsHotSpot);
    this.offered.follow(isWanted ? { subject: "classes", ask: this.server.classes } : null, this.basis.model);
    const classes = this.counted.map(({ id }) => `class_id=${id}`).join("&");
    const radius = this.radius ? `&radius=${this.radius}` : "";
    const mapQuery = this.showsMap && classes ? `${classes}${radius}` : "";
    const spotQuery = this.showsHotSpot && classes ? `${classes}&area=${this.hotSpotArea}` : "";
    this.map.follow(questionOf(mapQuery, this.server.map), this.basis.name);
    this.hotSpot.follow(questionOf(spotQuery, this.server.hotSpot), this.basis.name);
    this.onChange();
  }

  retry(): void {
    for (const answer of [this.offered, this.map, this.hotSpot]) answer.retry();
  }
}

function questionOf<T>(query: string, ask: (query: string) => Promise<T>): Question<T> | null {
  return query ? { subject: query, ask: () => ask(query) } : null;
}
