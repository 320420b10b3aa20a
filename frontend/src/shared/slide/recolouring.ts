/** Shows a layer of tiles in changed colours. That is a copy, so that the wand still reads the true ones. */
import type TileLayer from "ol/layer/Tile";
import type RenderEvent from "ol/render/Event";
import type TileSource from "ol/source/Tile";
import { element } from "../dom";
import { type ColourTables, recolour } from "./colours";

/** While the view moves, the copy has no more pixels than this, so that it keeps up on a dense screen. */
const MOVING_PIXELS = 1_000_000;

/** Null gives the true colours back. */
export type Recolourer = (tables: ColourTables | null) => void;

export function recolourable(layer: TileLayer, tiles: TileSource): Recolourer {
  const copy = element("canvas", {});
  let tables: ColourTables | null = null;
  let changes = 0;
  let copiedAs = "";

  function update({ context, frameState }: RenderEvent): void {
    const original = context?.canvas as HTMLCanvasElement;
    original.style.opacity = tables ? "0" : "";
    if (!tables || !frameState) {
      copy.remove();
      return;
    }
    const isMoving = frameState.viewHints.some(Boolean);
    const { width, height } = original;
    // The map draws a frame at each movement of a brush too, when the picture stays the same.
    const state = String([changes, tiles.getRevision(), frameState.extent, original.style.transform, isMoving]);
    if (state === copiedAs || !width || !height) return;
    copiedAs = state;
    const shrink = isMoving ? Math.min(1, Math.sqrt(MOVING_PIXELS / (width * height))) : 1;
    copy.width = Math.ceil(width * shrink);
    copy.height = Math.ceil(height * shrink);
    const target = copy.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
    target.drawImage(original, 0, 0, copy.width, copy.height);
    recolour(target, tables);
    const { position, left, transform, transformOrigin } = original.style;
    Object.assign(copy.style, {
      position,
      left,
      transform,
      transformOrigin,
      width: `${width}px`,
      height: `${height}px`,
    });
    if (!copy.isConnected) original.after(copy);
  }

  tiles.on("tileloadend", () => changes++);
  layer.on("postrender", update);
  return (wanted) => {
    tables = wanted;
    changes++;
    layer.changed();
  };
}
