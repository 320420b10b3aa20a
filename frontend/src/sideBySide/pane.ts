/** One half of the page: a slide with its shapes, the matched points on it, and a cross-hair. */
import Overlay from "ol/Overlay";
import type { Shape } from "../shared/apiTypes";
import { element } from "../shared/dom";
import type { Classes } from "../shared/drawing/classes";
import { looksOf } from "../shared/drawing/shapeLooks";
import { isMeasurement } from "../shared/drawing/sizes";
import type { SlideLayout, XY } from "../shared/geometry";
import { addressOf } from "../shared/slide/address";
import { FetchedLayer } from "../shared/slide/fetchedLayer";
import { flip } from "../shared/slide/frame";
import { turnedBy } from "../shared/slide/orientation";
import { SlideMap } from "../shared/slide/slideMap";
import { type Appearance, MEASUREMENT_COLOUR } from "../shared/slide/styles";

export type PaneSlide = SlideLayout & { id: number };

const WIDTH_PX = 1.5;

export class Pane {
  readonly slideMap: SlideMap;
  private readonly shapes: FetchedLayer<Shape>;
  private readonly crossHair = marker("cross-hair");
  private readonly outside = element("p", { className: "outside notice warn", hidden: true });
  private marks: Overlay[] = [];

  constructor(
    readonly root: HTMLElement,
    readonly slide: PaneSlide,
    private readonly classes: Classes,
  ) {
    const stage = this.part(".half-map");
    this.slideMap = new SlideMap(slide, `/api/slides/${slide.id}/tiles/`, stage);
    this.outside.textContent = "That place lies beyond this slide.";
    stage.append(this.outside);
    this.shapes = new FetchedLayer<Shape>(`/api/slides/${slide.id}/shapes/?`, (shape) => this.appearanceOf(shape));
    this.slideMap.map.addLayer(this.shapes.layer);
    this.slideMap.map.addOverlay(this.crossHair);
    this.slideMap.focus.onChange(() => this.shapes.layer.changed());
    this.slideMap.view.on("change:resolution", () => this.slideMap.showMagnification(this.part(".magnification")));
    this.part("[data-turn]").onclick = () => this.turn(90);
    this.part("[data-fit]").onclick = () => this.slideMap.fit();
    const inViewer = this.part<HTMLAnchorElement>("[data-in-viewer]");
    this.slideMap.map.on("moveend", () => {
      inViewer.hash = addressOf(this.slideMap);
    });
  }

  part<T extends HTMLElement = HTMLElement>(selector: string): T {
    return this.root.querySelector(selector) as T;
  }

  /** Fetches the shapes, and lists their classes. */
  async loadShapes(): Promise<void> {
    const used = new Set((await this.shapes.load()).map(({ class_id }) => class_id));
    for (const { name, colour } of this.classes.list.filter(({ id }) => used.has(id))) {
      const swatch = element("span", { className: "swatch" });
      swatch.style.background = colour;
      this.part(".half-legend").append(element("span", { className: "row" }, swatch, name));
    }
  }

  showShapes(on: boolean): void {
    this.shapes.layer.setVisible(on);
  }

  turn(degrees: number): void {
    this.slideMap.orient(turnedBy(this.slideMap.orientation, degrees));
  }

  contains([x, y]: XY): boolean {
    return x >= 0 && y >= 0 && x <= this.slide.width && y <= this.slide.height;
  }

  /** The view's centre cannot leave the slide, so it says when it could not follow. */
  goTo(centre: XY, scale: number): void {
    this.slideMap.view.cancelAnimations();
    this.slideMap.view.setResolution(scale);
    this.slideMap.view.setCenter(flip(centre));
    this.showOutside(!this.contains(centre));
  }

  showOutside(on: boolean): void {
    this.outside.hidden = !on;
  }

  showCrossHair(point: XY | null): void {
    this.crossHair.setPosition(point ? flip(point) : undefined);
  }

  showMarks(points: XY[]): void {
    for (const mark of this.marks) this.slideMap.map.removeOverlay(mark);
    this.marks = points.map((point) => marker("match-mark", point));
    for (const mark of this.marks) this.slideMap.map.addOverlay(mark);
  }

  private appearanceOf(shape: Shape): Appearance | Appearance[] {
    if (isMeasurement(shape)) return { colour: MEASUREMENT_COLOUR, width: WIDTH_PX };
    return looksOf(shape, this.classes, { width: WIDTH_PX, inFocus: this.slideMap.focus.shows(shape.plane) });
  }
}

function marker(className: string, point?: XY): Overlay {
  const position = point && flip(point);
  return new Overlay({
    element: element("div", { className }),
    className: "slide-marker",
    positioning: "center-center",
    stopEvent: false,
    position,
  });
}
