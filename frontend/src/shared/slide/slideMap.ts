/** The slide on the screen: tiles, focus, overview, scale bar, and the view kept in the address. */
import { OverviewMap, ScaleLine, Zoom } from "ol/control";
import { type Extent, getArea, getCenter, getHeight, getIntersection, getWidth, intersects, isEmpty } from "ol/extent";
import { DragPan, MouseWheelZoom, PinchZoom } from "ol/interaction";
import TileLayer from "ol/layer/Tile";
import OlMap from "ol/Map";
import Projection from "ol/proj/Projection";
import TileGrid from "ol/tilegrid/TileGrid";
import View from "ol/View";
import { byId } from "../dom";
import type { Box, Geometry, ShownView, SlideLayout, XY } from "../geometry";
import { Focus } from "./focus";
import { boxOf, flip, flipBox, toMap } from "./frame";
import { objectives } from "./objectives";
import { REACH_PX } from "./pointerTolerance";
import { SlideTiles } from "./slideTiles";

const FINEST_SCALE = 1 / 16;
// By convention, 10x is 1 µm to a pixel, 20x half of that and 40x a quarter.
const MAGNIFICATION_AT_1_MPP = 10;
const CLOSE_MAGNIFICATION = 40;
/** Longer than the pause between two notches of a wheel. */
const REST_MS = 120;

/** Level n has pixels of `scale` x 2^n. OpenLayers counts its z the other way, from the coarsest. */
export function pyramid(slide: SlideLayout, tileSize: number, levels: number, scale = 1): TileGrid {
  return new TileGrid({
    extent: flipBox([0, 0, slide.width, slide.height]),
    origin: [0, 0],
    resolutions: Array.from({ length: levels }, (_, z) => scale * 2 ** (levels - 1 - z)),
    tileSize,
  });
}

export class SlideMap {
  readonly map: OlMap;
  readonly view: View;
  readonly extent: Extent;
  readonly focus: Focus;
  private readonly slide: SlideLayout;
  private readonly tiles: SlideTiles;
  private readonly restListeners: (() => void)[] = [];
  private missedTiles = false;
  private gotTiles = false;

  /** In a `pane` it is one of several, and leaves the page's address and readout of the magnification alone. */
  constructor(slide: SlideLayout, tilesUrl: string, pane?: HTMLElement) {
    const { tileSize } = slide;
    this.slide = slide;
    this.extent = flipBox([0, 0, slide.width, slide.height]);
    const longest = Math.max(slide.width, slide.height);
    const levels = 1 + Math.max(0, Math.ceil(Math.log2(longest / tileSize)));
    const projection = new Projection({
      code: "slide",
      units: "pixels",
      extent: this.extent,
      metersPerUnit: (slide.mpp ?? 1) * 1e-6,
      getPointResolution: (resolution) => resolution,
    });
    this.tiles = new SlideTiles(tilesUrl, pyramid(slide, tileSize, levels), projection);
    this.tiles.on("tileloaderror", () => {
      this.missedTiles = true;
    });
    this.tiles.once("tileloadend", () => {
      this.gotTiles = true;
    });
    this.view = new View({
      projection,
      extent: this.extent,
      constrainOnlyCenter: true,
      enableRotation: false,
      minResolution: FINEST_SCALE,
      maxResolution: Math.max(2, longest / 200),
    });
    const layer = (className: string) =>
      new TileLayer({ source: this.tiles, extent: this.extent, preload: 2, className });
    const middle = flip([slide.width / 2, slide.height / 2]);
    const overview = new OverviewMap({
      layers: [layer("overview")],
      collapsed: false,
      // Pinned to the whole slide; left to itself, it would follow the main view.
      view: new View({
        projection,
        center: middle,
        extent: [...middle, ...middle],
        constrainOnlyCenter: true,
        resolutions: [Math.max(slide.width / 150, slide.height / 110)],
        zoom: 0,
      }),
    });
    this.map = new OlMap({
      target: pane ?? "map",
      view: this.view,
      layers: [layer("slide-pixels")],
      controls: [new Zoom(), overview],
      moveTolerance: REACH_PX.tap,
      interactions: [
        new DragPan({ condition: () => true }),
        new PinchZoom(),
        new MouseWheelZoom({ duration: 120, timeout: 30 }),
      ],
    });
    const { mpp } = slide;
    if (mpp) {
      this.map.addControl(new ScaleLine({ minWidth: 90 }));
      this.map.addControl(objectives((power) => this.zoom((this.scale * mpp * power) / MAGNIFICATION_AT_1_MPP)));
    }
    this.focus = new Focus(slide, pane ?? byId("map"));
    this.focus.onChange(() => this.showWindows(this.tiles.windows));
    if (this.focus.count > 1) this.fetchPlanesAhead();
    if (pane) return;
    this.focus.onChange(() => this.writeAddress());
    this.view.on("change:resolution", () => this.showMagnification());
    this.map.on("moveend", () => this.writeAddress());
    addEventListener("hashchange", () => this.readAddress());
    this.readAddress();
  }

  /** Level-0 pixels to a screen pixel. */
  get scale(): number {
    return this.view.getResolution() ?? 1;
  }

  get isBlank(): boolean {
    return !this.gotTiles;
  }

  get centre(): XY {
    return flip(this.view.getCenter() ?? [0, 0]);
  }

  get visibleBox(): Box {
    return flipBox(this.view.calculateExtent());
  }

  /** Null while none of the slide is in view. */
  get shownView(): ShownView | null {
    const inside = getIntersection(this.view.calculateExtent(), this.extent);
    if (!getArea(inside)) return null;
    return { bounds: flipBox(inside), scale: this.scale, plane: this.focus.plane, windows: this.tiles.windows };
  }

  /** Called when the view has come to rest, or shows another plane or other windows. */
  onRest(listener: () => void): void {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const wait = () => {
      clearTimeout(timer);
      timer = setTimeout(() => (this.isMoving ? wait() : listener()), REST_MS);
    };
    this.map.on("moveend", wait);
    this.restListeners.push(wait);
  }

  get isMoving(): boolean {
    return this.view.getInteracting() || this.view.getAnimating();
  }

  /** The scale at which single cells are judged. */
  get closeScale(): number {
    return this.slide.mpp ? MAGNIFICATION_AT_1_MPP / CLOSE_MAGNIFICATION / this.slide.mpp : 1;
  }

  /** Centre on something at close range, or further off where it would fill over half of the view. */
  showClosely(geometry: Geometry): void {
    const extent = toMap(geometry).getExtent();
    const [width = 1, height = 1] = this.map.getSize() ?? [];
    const fitting = 2 * Math.max(getWidth(extent) / width, getHeight(extent) / height);
    const resolution = Math.max(Math.min(this.scale, this.closeScale), fitting);
    // What is out of view comes at once, so that no key can answer about it while it is still on its way.
    this.view.animate({ center: getCenter(extent), resolution, duration: this.isInView(geometry) ? 150 : 0 });
  }

  isInView(geometry: Geometry): boolean {
    return intersects(boxOf(geometry), this.visibleBox);
  }

  fit([x, y, width, height] = this.slide.bounds): void {
    this.view.fit(flipBox([x, y, x + width, y + height]), { padding: [12, 12, 12, 12] });
  }

  pan(right: number, down: number): void {
    const [width = 0, height = 0] = this.map.getSize() ?? [];
    const [x, y] = this.centre;
    this.view.animate({
      center: flip([x + right * width * this.scale, y + down * height * this.scale]),
      duration: 120,
    });
  }

  zoom(factor: number): void {
    this.view.animate({ resolution: this.view.getConstrainedResolution(this.scale / factor), duration: 120 });
  }

  /** Shows the slide's channels through these windows, as `ChannelWindows.parameter` writes them. */
  showWindows(windows: string): void {
    this.tiles.show(this.focus.plane, windows);
    for (const listener of this.restListeners) listener();
  }

  /** Fetch again what could not be loaded while the connection was down, and say whether there was any. */
  retryTiles(): boolean {
    const missed = this.missedTiles;
    this.missedTiles = false;
    if (missed) this.tiles.refresh();
    return missed;
  }

  dispose(): void {
    for (const layer of this.map.getAllLayers()) layer.dispose();
    this.map.dispose();
  }

  /** The slide's own pixels in a square of the screen, without shapes or overlay. */
  pixelsAround([x = 0, y = 0]: number[], radius: number): ImageData | null {
    const source = byId("map").querySelector<HTMLCanvasElement>(".slide-pixels canvas");
    const copy = new OffscreenCanvas(2 * radius + 1, 2 * radius + 1).getContext("2d", { willReadFrequently: true });
    if (!source || !copy) return null;
    copy.setTransform(
      new DOMMatrix().translate(radius - x, radius - y).multiply(new DOMMatrix(source.style.transform)),
    );
    copy.filter = "blur(1px)";
    copy.drawImage(source, 0, 0);
    return copy.getImageData(0, 0, 2 * radius + 1, 2 * radius + 1);
  }

  showMagnification(): void {
    const { mpp } = this.slide;
    const power = mpp ? MAGNIFICATION_AT_1_MPP / (mpp * this.scale) : 100 / this.scale;
    const rounded = power >= 10 ? power.toFixed(0) : power.toPrecision(2);
    byId("magnification").textContent = `${rounded}${mpp ? "×" : "%"}`;
  }

  /** Prefetches the neighbouring planes once the view is complete, so that its own tiles never wait for them. */
  private fetchPlanesAhead(): void {
    let fetched = "";
    this.map.on("rendercomplete", () => {
      const extent = getIntersection(this.view.calculateExtent(), this.extent);
      const wanted = String([extent, this.focus.near]);
      if (wanted === fetched || isEmpty(extent) || this.isMoving) return;
      fetched = wanted;
      for (const plane of this.focus.near) this.tiles.fetchAhead(plane, extent, this.scale);
    });
  }

  private readAddress(): void {
    const address = new URLSearchParams(location.hash.slice(1));
    const plane = Number.parseInt(address.get("plane") ?? "", 10);
    const [x = 0, y = 0, scale = 0] = ["x", "y", "scale"].map((name) => Number(address.get(name)));
    if (!(Number.isFinite(x + y + scale) && scale > 0)) {
      this.fit();
    } else {
      this.view.setResolution(scale);
      this.view.setCenter(flip([x, y]));
    }
    this.focus.show(plane ? plane - 1 : null);
  }

  private writeAddress(): void {
    const [x, y] = this.centre.map((value) => Number(value.toFixed(2)));
    const plane = this.focus.plane === null ? "" : `&plane=${this.focus.plane + 1}`;
    history.replaceState(null, "", `#x=${x}&y=${y}&scale=${Number(this.scale.toPrecision(6))}${plane}`);
  }
}
