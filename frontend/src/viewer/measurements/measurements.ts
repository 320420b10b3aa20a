/** Joins the figures, the density map and the hot spot to the viewer. Nothing is fetched until one is wanted. */
import type Layer from "ol/layer/Layer";
import { api } from "../../shared/api";
import type { Finding } from "../../shared/apiTypes";
import { byId } from "../../shared/dom";
import type { Drawing } from "../../shared/drawing/drawing";
import type { SlideInfo, XY } from "../../shared/geometry";
import type { Bindings } from "../../shared/keys";
import { flip, toMap } from "../../shared/slide/frame";
import { toggle } from "../../shared/slide/navigation";
import { Basis, type ModelState } from "./basis";
import { Density, type DensityServer } from "./density";
import { DensityPanel } from "./densityPanel";
import { Figures, type Measure } from "./figures";
import { FiguresPanel } from "./figuresPanel";

const STORAGE_KEY = "coverslip-measurements-open";

export class Measurements {
  readonly keys: Bindings;
  /** Called when the density map is turned on or off. */
  onToggle: () => void = () => {};
  private readonly details = byId<HTMLDetailsElement>("measurements");
  private readonly basis: Basis;
  private readonly figures: Figures;
  private readonly density: Density;
  private readonly densityPanel: DensityPanel;

  constructor(
    slide: SlideInfo,
    private readonly drawing: Drawing,
    isHidden: (classId: number) => boolean,
  ) {
    const root = `/api/slides/${slide.id}/`;
    const measure: Measure = (geometry) =>
      geometry ? api("POST", `${root}measurements/`, { geometry }) : api("GET", `${root}measurements/`);
    const server: DensityServer = {
      classes: () => api("GET", `${root}density/classes/`),
      map: (query) => api("GET", `${root}density/?${query}`),
      hotSpot: (query) => api("GET", `${root}hot-spot/?${query}`),
    };
    this.basis = new Basis(drawing.shapes);
    this.figures = new Figures(drawing.shapes, drawing.selection, this.basis, measure);
    this.density = new Density(this.basis, server, isHidden);
    this.densityPanel = new DensityPanel(this.density, this.basis, drawing, () => this.update());
    const figuresPanel = new FiguresPanel(this.figures, this.basis, drawing, slide);
    this.figures.onChange = () => figuresPanel.show();
    this.keys = {
      I: () => byId("measurements-title").click(),
      H: toggle("show-density", (on) => this.showDensity(on)),
      G: () => this.densityPanel.goToHotSpot(),
    };
    this.listen();
  }

  /** The density map. The page puts it above the findings and below the shapes. */
  get layer(): Layer {
    return this.densityPanel.layers.layer;
  }

  get showsDensity(): boolean {
    return this.density.showsMap;
  }

  /** Call this after every poll, once the shapes have caught up. */
  polled(live: ModelState, shownVersion: number | null): void {
    this.basis.update(live, shownVersion);
    this.figures.retry();
    this.density.retry();
    this.update();
  }

  update(): void {
    const { density, figures } = this;
    figures.isOpen = this.details.open;
    density.showsSettings = this.details.open;
    figures.update();
    density.update();
  }

  showFinding(finding: Finding | null): void {
    this.figures.finding = finding;
    this.update();
  }

  /** A click outside the region that is measured goes back to the whole slide. */
  clicked(at: XY): void {
    const { region } = this.figures;
    if (!region || region.id === this.drawing.selection.shape?.id) return;
    if (!toMap(region.geometry).intersectsCoordinate(flip(at))) this.figures.leaveRegion();
  }

  escape(): void {
    this.densityPanel.leaveHotSpot();
    this.figures.leaveRegion();
  }

  private showDensity(on: boolean): void {
    this.density.showsMap = on;
    this.update();
    this.onToggle();
  }

  private listen(): void {
    const { details } = this;
    details.open = sessionStorage.getItem(STORAGE_KEY) === "true";
    details.ontoggle = () => {
      const wasOpen = sessionStorage.getItem(STORAGE_KEY) === "true";
      sessionStorage.setItem(STORAGE_KEY, String(details.open));
      this.update();
      if (details.open && !wasOpen) details.scrollIntoView({ block: "start" });
    };
    this.drawing.selection.onChange(() => this.update());
  }
}
