/** The maps of all classes as one layer on the slide. It is coloured here, so that threshold and legend act at once. */
import TileLayer from "ol/layer/Tile";
import type { Pixel } from "ol/pixel";
import { getRenderPixel } from "ol/render";
import type RenderEvent from "ol/render/Event";
import ImageTile from "ol/source/ImageTile";
import type TileGrid from "ol/tilegrid/TileGrid";
import { ApiError } from "../shared/api";
import type { Prediction } from "../shared/apiTypes";
import { element } from "../shared/dom";
import { advise } from "../shared/drawing/messages";
import type { Box, SlideInfo, SlideLayout, XY } from "../shared/geometry";
import { flip } from "../shared/slide/frame";
import { pyramid, type SlideMap } from "../shared/slide/slideMap";
import { stageOf } from "./findingSet";
import type { Legend } from "./legend";
import { type Ink, inksFor, pixelOf, splitMaps, TileMixer } from "./overlayTile";

const TILE_PX = 512;
const HATCH_PX = 16;
const GONE = 410;

export class Overlay {
  readonly layer: TileLayer<MapSource>;
  private prediction: Prediction | null = null;
  threshold = 0.5;
  private inks: Ink[] = [];
  private loadedAs = "";
  private loads = 0;
  private gap: Box | null = null;

  constructor(
    private readonly slide: SlideInfo,
    private readonly slideMap: SlideMap,
    private readonly legend: Legend,
  ) {
    this.layer = new TileLayer({ extent: slideMap.extent, className: "overlay-pixels" });
    this.layer.on("postrender", (event) => this.clearGap(event));
    legend.onChange(() => this.load());
  }

  /** Leaves a box of the slide free, for the live preview. */
  leaveOut(gap: Box | null): void {
    this.gap = gap;
    this.layer.changed();
  }

  show(prediction: Prediction | null, threshold: number): void {
    if (prediction?.id !== this.prediction?.id) {
      this.layer.setSource(prediction?.targets.length ? this.sourceFor(prediction) : null);
      this.layer.clearRenderer(); // or the other version's tiles would stay until these have come
    }
    this.prediction = prediction;
    this.threshold = threshold;
    this.load();
  }

  /** The class that is drawn at a pixel of the screen. */
  classAt(pixel: Pixel): number | undefined {
    const rgba = this.layer.getVisible() ? this.layer.getData(pixel) : null;
    if (!(rgba instanceof Uint8ClampedArray)) return undefined;
    return this.inks.find((ink) => ink.pixel === pixelOf(rgba))?.classId;
  }

  private clearGap(event: RenderEvent): void {
    if (!this.gap) return;
    const [x0, y0, x1, y1] = this.gap;
    const onCanvas = (corner: XY) => getRenderPixel(event, this.slideMap.map.getPixelFromCoordinate(flip(corner)));
    const [left = 0, top = 0] = onCanvas([x0, y0]);
    const [right = 0, bottom = 0] = onCanvas([x1, y1]);
    (event.context as CanvasRenderingContext2D).clearRect(left, top, right - left, bottom - top);
  }

  private load(): void {
    const { prediction, threshold } = this;
    const inks = inksFor(prediction?.targets ?? [], this.legend.entries);
    const wanted = JSON.stringify([stageOf(prediction), threshold, inks]);
    if (wanted === this.loadedAs) return;
    this.loadedAs = wanted;
    this.inks = inks;
    if (!prediction) return;
    this.loads++;
    const source = this.layer.getSource();
    source?.load(String(this.loads), (z, x, y) => colouredTile(prediction, [z, x, y], inks, threshold).catch(lostTile));
  }

  private sourceFor(prediction: Prediction): MapSource {
    const source = new MapSource({
      tileGrid: mapGrid(this.slide, prediction),
      projection: this.slideMap.view.getProjection(),
      transition: 0,
      // The coarser level, so that tiles are only ever enlarged: shrinking them on the screen would drop lone pixels.
      zDirection: 1,
    });
    // A tile that failed to load would look like one without findings, so the next poll asks for it again.
    source.on("tileloaderror", () => {
      this.loadedAs = "";
    });
    return source;
  }
}

class MapSource extends ImageTile {
  /** With a new key, the old tiles stay on the screen until the new ones are there. */
  load(key: string, loader: (z: number, x: number, y: number) => Promise<HTMLCanvasElement>): void {
    this.setLoader(loader);
    this.setKey(key);
    if (this.getState() !== "ready") this.setState("ready");
  }
}

export function mapGrid(slide: SlideLayout, { levels, scale }: Prediction): TileGrid {
  return pyramid(slide, TILE_PX, levels, scale);
}

export async function colouredTile(
  prediction: Prediction,
  [z, x, y]: [number, number, number],
  inks: Ink[],
  threshold: number,
): Promise<HTMLCanvasElement> {
  const tile = `${prediction.levels - 1 - z}/${x}/${y}`;
  const response = await fetch(`/api/predictions/${prediction.id}/maps/all/${tile}/?stage=${stageOf(prediction)}`);
  if (response.status === GONE) throw new ApiError(GONE, await response.json());
  if (!response.ok) throw new Error(`The overlay could not be loaded (${response.status})`);
  const canvas = element("canvas", { width: TILE_PX, height: TILE_PX });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (response.status === 204 || !context) return canvas;
  const pictures = splitMaps(await response.arrayBuffer());
  const mixer = new TileMixer(TILE_PX * TILE_PX, threshold);
  for (const ink of inks) {
    const picture = pictures[ink.index];
    if (!picture?.byteLength) continue;
    const bitmap = await createImageBitmap(new Blob([picture]), { colorSpaceConversion: "none" });
    context.drawImage(bitmap, 0, 0);
    bitmap.close();
    mixer.add(context.getImageData(0, 0, TILE_PX, TILE_PX).data, ink);
  }
  context.putImageData(new ImageData(new Uint8ClampedArray(mixer.pixels.buffer), TILE_PX), 0, 0);
  return canvas;
}

/** Hatched, so that it never looks like a place where the model has found nothing. */
function lostTile(error: Error): HTMLCanvasElement {
  if (!(error instanceof ApiError)) throw error;
  advise(error.message);
  const canvas = element("canvas", { width: TILE_PX, height: TILE_PX });
  const context = canvas.getContext("2d");
  for (let y = 0; y < TILE_PX; y += HATCH_PX) context?.fillRect(0, y, TILE_PX, HATCH_PX / 4);
  return canvas;
}
