/** The probability map on top of the slide. It is coloured here, so that the threshold needs no round trip. */
import { asArray } from "ol/color";
import LayerGroup from "ol/layer/Group";
import TileLayer from "ol/layer/Tile";
import ImageTile from "ol/source/ImageTile";
import type { Prediction } from "../shared/apiTypes";
import { element } from "../shared/dom";
import type { Classes } from "../shared/drawing/classes";
import { advise } from "../shared/drawing/messages";
import type { SlideInfo } from "../shared/geometry";
import { pyramid, type SlideMap } from "../shared/slide/slideMap";
import { MODEL_COLOUR } from "../shared/slide/styles";

const TILE_PX = 512;
const HATCH_PX = 16;

/** Changes whenever there is more of a prediction to show. */
export function stageOf(prediction: Prediction | null): string {
  if (!prediction) return "";
  return `${prediction.id}-${prediction.regions_done}-${prediction.call ? "done" : "partial"}`;
}

export class Overlay {
  readonly group = new LayerGroup();
  private prediction: Prediction | null = null;
  private threshold = 0.5;
  private missed = false;
  private loads = 0;

  constructor(
    private readonly slide: SlideInfo,
    private readonly slideMap: SlideMap,
    private readonly classes: Classes,
  ) {}

  show(prediction: Prediction | null, threshold: number): void {
    // A tile that failed to load would look like one without findings, so it is asked for again.
    if (!this.missed && stageOf(prediction) === stageOf(this.prediction) && threshold === this.threshold) return;
    this.missed = false;
    if (prediction?.id !== this.prediction?.id) {
      const former = [...this.group.getLayers().getArray()];
      this.group.getLayers().clear();
      for (const layer of former) layer.dispose();
      this.group.getLayers().extend(prediction?.targets.map(() => this.layer(prediction)) ?? []);
    }
    this.prediction = prediction;
    this.threshold = threshold;
    if (!prediction) return;
    this.group.getLayers().forEach((layer, target) => {
      const classColour = prediction.targets.length > 1 && this.classes.get(prediction.targets[target] ?? null)?.colour;
      const source = (layer as TileLayer<MapSource>).getSource();
      this.loads++;
      source?.load(String(this.loads), (z, x, y) => {
        const tile = `${target}/${prediction.levels - 1 - z}/${x}/${y}`;
        const url = `/api/predictions/${prediction.id}/maps/${tile}/?stage=${stageOf(prediction)}`;
        return colouredTile(url, classColour || MODEL_COLOUR, threshold);
      });
    });
  }

  private layer({ levels, scale }: Prediction): TileLayer<MapSource> {
    const source = new MapSource({
      tileGrid: pyramid(this.slide, TILE_PX, levels, scale),
      projection: this.slideMap.view.getProjection(),
      transition: 0,
      // The coarser level, so that tiles are only ever enlarged: shrinking them on the screen would drop lone pixels.
      zDirection: 1,
    });
    source.on("tileloaderror", () => {
      this.missed = true;
    });
    return new TileLayer({ source, extent: this.slideMap.extent, className: "overlay-pixels" });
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

async function colouredTile(url: string, colour: string, threshold: number): Promise<HTMLCanvasElement> {
  const response = await fetch(url);
  if (response.status === 410) return lostTile((await response.json()).detail);
  if (!response.ok) throw new Error(`The overlay could not be loaded (${response.status})`);
  const canvas = element("canvas", { width: TILE_PX, height: TILE_PX });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (response.status === 204 || !context) return canvas;
  context.drawImage(await createImageBitmap(await response.blob(), { colorSpaceConversion: "none" }), 0, 0);
  const image = context.getImageData(0, 0, TILE_PX, TILE_PX);
  const [red = 0, green = 0, blue = 0] = asArray(colour);
  const { data } = image;
  for (let index = 0; index < data.length; index += 4) {
    data[index + 3] = (data[index] ?? 0) > threshold * 255 ? 255 : 0;
    data[index] = red;
    data[index + 1] = green;
    data[index + 2] = blue;
  }
  context.putImageData(image, 0, 0);
  return canvas;
}

/** Hatched, so that it never looks like a place where the model has found nothing. */
function lostTile(explanation: string): HTMLCanvasElement {
  advise(explanation);
  const canvas = element("canvas", { width: TILE_PX, height: TILE_PX });
  const context = canvas.getContext("2d");
  for (let y = 0; y < TILE_PX; y += HATCH_PX) context?.fillRect(0, y, TILE_PX, HATCH_PX / 4);
  return canvas;
}
