/** The slide on the screen: tiles, focus, orientation, overview and scale bar. */
import { ScaleLine, Zoom } from "ol/control";
import { type Extent, getArea, getCenter, getHeight, getIntersection, getWidth, isEmpty } from "ol/extent";
import { DragPan, MouseWheelZoom, PinchZoom } from "ol/interaction";
import TileLayer from "ol/layer/Tile";
import OlMap from "ol/Map";
import Projection from "ol/proj/Projection";
import TileGrid from "ol/tilegrid/TileGrid";
import View from "ol/View";
import { byId } from "../dom";
import type { Area, Box, Geometry, ShownView, SlideLayout, XY } from "../geometry";
import { keepInAddress } from "./address";
import { type Colours, TRUE_COLOURS, tablesOf } from "./colours";
import { Focus } from "./focus";
import { boxOf, flip, flipBox, toMap } from "./frame";
import { mirrorable } from "./mirror";
import { objectives } from "./objectives";
import {
  AS_SCANNED,
  areaAround,
  normalised,
  type Orientation,
  ontoSlide,
  turnedSize,
  viewRotation,
} from "./orientation";
import { Overview } from "./overview";
import { REACH_PX } from "./pointerTolerance";
import { type Recolourer, recolourable } from "./recolouring";
import { SlideTiles } from "./slideTiles";

const FINEST_SCALE = 1 / 16;
// By convention, 10x is 1 µm to a pixel, 20x half of that and 40x a quarter.
const MAGNIFICATION_AT_1_MPP = 10;
export const CLOSE_MAGNIFICATION = 40;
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
  readonly overview: Overview;
  /** Change it with `orient`. */
  orientation = AS_SCANNED;
  /** Change them with `showColours`. */
  colours = TRUE_COLOURS;
  readonly slide: SlideLayout;
  readonly tiles: SlideTiles;
  private readonly recolourers: Recolourer[] = [];
  private readonly restListeners: (() => void)[] = [];
  private readonly orientListeners: (() => void)[] = [];
  private readonly mirror: (mirrored: boolean) => void;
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
      constrainRotation: false,
      minResolution: FINEST_SCALE,
      maxResolution: Math.max(2, longest / 200),
    });
    this.overview = new Overview(slide, projection, this.pictureLayer("overview"));
    this.map = new OlMap({
      target: pane ?? "map",
      view: this.view,
      layers: [this.pictureLayer("slide-pixels")],
      controls: [new Zoom(), this.overview.control],
      moveTolerance: REACH_PX.tap,
      interactions: [
        new DragPan({ condition: () => true }),
        new PinchZoom(),
        new MouseWheelZoom({ duration: 120, timeout: 30 }),
      ],
    });
    this.mirror = mirrorable(this.map);
    const { mpp } = slide;
    if (mpp) {
      this.map.addControl(new ScaleLine({ minWidth: 90 }));
      this.map.addControl(objectives((power) => this.zoom((this.scale * mpp * power) / MAGNIFICATION_AT_1_MPP)));
    }
    this.focus = new Focus(slide, pane ?? byId("map"));
    this.focus.onChange(() => this.showWindows(this.tiles.windows));
    if (this.focus.count > 1) this.fetchPlanesAhead();
    if (pane) return;
    this.view.on("change:resolution", () => this.showMagnification());
    keepInAddress(this);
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

  /** The screen's width and height, in screen pixels. */
  get size(): XY {
    const [width = 1, height = 1] = this.map.getSize() ?? [];
    return [width, height];
  }

  /** Exactly what is on the screen. Whatever says that she has seen an area takes this. */
  get visibleArea(): Area {
    const [width, height] = this.size;
    return areaAround(this.centre, [width * this.scale, height * this.scale], this.orientation);
  }

  /** The box around `visibleArea`. In a turned view, its corners are off the screen. */
  get visibleBox(): Box {
    return flipBox(this.view.calculateExtent());
  }

  /** Null while none of the slide is in view. */
  get shownView(): ShownView | null {
    const inside = getIntersection(this.view.calculateExtent(), this.extent);
    if (!getArea(inside)) return null;
    return { bounds: flipBox(inside), scale: this.scale, plane: this.focus.plane, windows: this.tiles.windows };
  }

  /** Turns and flips the slide about the middle of the screen. */
  orient(wanted: Orientation): void {
    const orientation = normalised(wanted);
    if (orientation.degrees === this.orientation.degrees && orientation.flipped === this.orientation.flipped) return;
    this.orientation = orientation;
    this.overview.orient(orientation);
    this.mirror(orientation.flipped);
    this.view.setRotation(viewRotation(orientation));
    this.map.render();
    for (const listener of this.orientListeners) listener();
  }

  onOrient(listener: () => void): void {
    this.orientListeners.push(listener);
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
    const [width, height] = turnedSize([getWidth(extent), getHeight(extent)], this.orientation);
    const fitting = 2 * Math.max(width / this.size[0], height / this.size[1]);
    const resolution = Math.max(Math.min(this.scale, this.closeScale), fitting);
    // What is out of view comes at once, so that no key can answer about it while it is still on its way.
    this.view.animate({ center: getCenter(extent), resolution, duration: this.isInView(geometry) ? 150 : 0 });
  }

  isInView(geometry: Geometry): boolean {
    return toMap(this.visibleArea).intersectsExtent(flipBox(boxOf(geometry)));
  }

  fit([x, y, width, height] = this.slide.bounds): void {
    this.view.fit(flipBox([x, y, x + width, y + height]), { padding: [12, 12, 12, 12] });
  }

  /** Moves the view by these shares of the screen. */
  pan(right: number, down: number): void {
    const [width, height] = this.size;
    const [x, y] = this.centre;
    const [byX, byY] = ontoSlide([right * width * this.scale, down * height * this.scale], this.orientation);
    this.view.animate({ center: flip([x + byX, y + byY]), duration: 120 });
  }

  zoom(factor: number): void {
    this.view.animate({ resolution: this.view.getConstrainedResolution(this.scale / factor), duration: 120 });
  }

  /** Shows the slide's channels through these windows, as `ChannelWindows.parameter` writes them. */
  showWindows(windows: string): void {
    this.tiles.show(this.focus.plane, windows);
    for (const listener of this.restListeners) listener();
  }

  /** Changes the picture for her eyes alone: neither the layers above it nor `pixelsAround` see that. */
  showColours(colours: Colours): void {
    this.colours = colours;
    const tables = tablesOf(colours);
    for (const recolour of this.recolourers) recolour(tables);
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

  /** The slide's own pixels around a pixel of the map, without shapes or overlay. */
  pixelsAround([x = 0, y = 0]: number[], radius: number): ImageData | null {
    const source = this.map.getViewport()?.querySelector<HTMLCanvasElement>(".slide-pixels canvas");
    const copy = new OffscreenCanvas(2 * radius + 1, 2 * radius + 1).getContext("2d", { willReadFrequently: true });
    if (!source || !copy) return null;
    copy.setTransform(
      new DOMMatrix().translate(radius - x, radius - y).multiply(new DOMMatrix(source.style.transform)),
    );
    copy.filter = "blur(1px)";
    copy.drawImage(source, 0, 0);
    return copy.getImageData(0, 0, 2 * radius + 1, 2 * radius + 1);
  }

  showMagnification(readout = byId("magnification")): void {
    const { mpp } = this.slide;
    const power = mpp ? MAGNIFICATION_AT_1_MPP / (mpp * this.scale) : 100 / this.scale;
    const rounded = power >= 10 ? power.toFixed(0) : power.toPrecision(2);
    readout.textContent = `${rounded}${mpp ? "×" : "%"}`;
  }

  private pictureLayer(className: string): TileLayer {
    const layer = new TileLayer({ source: this.tiles, extent: this.extent, preload: 2, className });
    this.recolourers.push(recolourable(layer, this.tiles));
    return layer;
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
}
