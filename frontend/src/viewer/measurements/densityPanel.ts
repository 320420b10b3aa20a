/** The density map's controls and legend, and the card about the hot spot. */
import type { DensityMap } from "../../shared/apiTypes";
import { byId, capitalised } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import { figure } from "../../shared/drawing/sizes";
import { boxOf } from "../../shared/slide/frame";
import type { Basis } from "./basis";
import { GRADIENT } from "./colourScale";
import type { Density } from "./density";
import { DensityLayer } from "./densityLayer";
import { percent } from "./tables";

/** Of the hot spot's width, on each side. It leaves room for the card. */
const MARGIN = 0.15;

export class DensityPanel {
  readonly layers: DensityLayer;
  private readonly classChoice = byId<HTMLSelectElement>("density-class");
  private isOnTheWay = false;

  /** `changed` is called after she has changed a setting. */
  constructor(
    private readonly density: Density,
    private readonly basis: Basis,
    private readonly drawing: Drawing,
    private readonly changed: () => void,
  ) {
    this.layers = new DensityLayer(drawing.slideMap);
    density.onChange = () => this.show();
    byId("density-scale").style.background = GRADIENT;
    byId("go-to-hot-spot").onclick = () => this.goToHotSpot();
    byId("keep-hot-spot").onclick = () => this.keepHotSpot();
    byId("leave-hot-spot").onclick = () => this.leaveHotSpot();
    this.onSetting("density-class", (value) => {
      density.chosenId = value || null;
    });
    this.onSetting("density-radius", (value) => {
      density.radius = value || null;
    });
    this.onSetting("hot-spot-area", (value) => {
      density.hotSpotArea = value;
      this.isOnTheWay = density.showsHotSpot;
    });
  }

  goToHotSpot(): void {
    this.density.showsHotSpot = true;
    this.isOnTheWay = true;
    this.changed();
  }

  leaveHotSpot(): void {
    this.density.showsHotSpot = false;
    this.changed();
  }

  private onSetting(id: string, apply: (value: number) => void): void {
    const field = byId<HTMLInputElement>(id);
    field.onchange = () => {
      if (!field.reportValidity()) return;
      field.blur(); // or it would take the viewer's keys
      apply(Number(field.value));
      this.changed();
    };
  }

  private keepHotSpot(): void {
    const { hotSpot, title } = this.density;
    if (!hotSpot.value?.geometry) return;
    const { maxLength } = byId<HTMLInputElement>("selection-name");
    const name = [...`Hot spot of ${title}`].slice(0, maxLength).join("");
    this.drawing.showShapes();
    this.drawing.editor.addMeasurement("measuring", hotSpot.value.geometry, name);
    byId<HTMLDetailsElement>("measurements").open = true;
    this.leaveHotSpot();
  }

  private show(): void {
    this.showClasses();
    this.showLegend();
    this.showHotSpot();
  }

  private showClasses(): void {
    const { classes, types } = this.density;
    const options = classes.map(({ id, name }) => new Option(name, String(id)));
    if (types.length) options.unshift(new Option("Shown types", ""));
    const offered = JSON.stringify(options.map(({ value, text }) => [value, text]));
    if (offered === this.classChoice.dataset.offered) return;
    this.classChoice.dataset.offered = offered;
    for (const option of options) option.selected = option.value === String(this.density.chosenId);
    this.classChoice.replaceChildren(...options);
  }

  private showLegend(): void {
    const { map, showsMap, title, obstacle } = this.density;
    const { value } = map;
    this.layers.showMap(value, map.isCurrent);
    byId("density-legend").hidden = !showsMap;
    byId("density-legend").ariaBusy = String(!map.isCurrent);
    byId("density-range").hidden = !value;
    byId("density-title").textContent = value ? legendTitle(title, value) : "Density map";
    byId("density-state").textContent = obstacle || map.status || (value ? this.about(value) : "");
    if (value) byId("density-highest").textContent = value.is_share ? percent(value.highest) : figure(value.highest);
  }

  private showHotSpot(): void {
    const { hotSpot, showsHotSpot, hotSpotText, obstacle } = this.density;
    const { value } = hotSpot;
    const geometry = value?.geometry ?? null;
    this.layers.showHotSpot(geometry);
    byId("hot-spot").hidden = !showsHotSpot;
    byId("hot-spot").ariaBusy = String(!hotSpot.isCurrent);
    byId("hot-spot-text").textContent = hotSpotText;
    byId("hot-spot-state").textContent = obstacle || hotSpot.status || (value ? this.about(value) : "");
    byId<HTMLButtonElement>("keep-hot-spot").disabled = !geometry || !hotSpot.isCurrent;
    if (!this.isOnTheWay || !hotSpot.isCurrent) return;
    this.isOnTheWay = false;
    if (!geometry) return;
    const [x0, y0, x1, y1] = boxOf(geometry);
    const margin = MARGIN * (x1 - x0);
    this.drawing.slideMap.fit([x0 - margin, y0 - margin, x1 - x0 + 2 * margin, y1 - y0 + 2 * margin]);
  }

  private about(answer: Pick<DensityMap, "source" | "version" | "complete" | "note">): string {
    const partly = answer.complete ? "" : "What nobody has drawn may be missing.";
    return [this.basis.credit(answer), answer.note, partly].filter(Boolean).join(" ");
  }
}

function legendTitle(title: string, { unit, radius, length_unit }: DensityMap): string {
  return `${capitalised(title)}, ${unit}, within ${figure(radius)} ${length_unit}`;
}
