/** The slide's own pixels in a snapshot, with the focus, channels and colours that she has on the screen. */
import { ApiError } from "../../shared/api";
import type { ShownChannel } from "../../shared/apiTypes";
import { recolour, tablesOf } from "../../shared/slide/colours";
import type { SlideMap } from "../../shared/slide/slideMap";
import type { Choice, Key, Sheet } from "./sheet";
import { forEachBlock } from "./tiledPicture";

const TILE_TIMEOUT_MS = 60_000;
/** Of the two levels around a scale, OpenLayers' name for the one with more pixels. */
const FINER = -1;

export async function paintSlide(sheet: Sheet, { tiles, focus, colours }: SlideMap): Promise<void> {
  const { context, figure } = sheet;
  const { grid } = tiles;
  const load = (z: number, x: number, y: number) => loadTile(tiles.address(z, x, y, focus.plane));
  const level = { grid, z: grid.getZForResolution(figure.scale, FINER), load };
  await forEachBlock(sheet, level, (draw) => draw(context));
  const tables = tablesOf(colours);
  if (tables) recolour(context, tables);
  context.save();
  Object.assign(context, { globalCompositeOperation: "destination-over", fillStyle: "#ffffff" });
  context.fillRect(0, 0, figure.width, figure.height);
  context.restore();
}

/** The legend can name the channels. A colour photograph of more than 8 bits has some too, which need no naming. */
export function channelChoices(channels: ShownChannel[]): Choice[] {
  const keyOf = ({ name, colour }: ShownChannel): Key => ({
    text: name,
    looks: [{ colour, width: 0.5, fill: 1 }],
    form: "outline",
  });
  const isShown = !channels.every(({ name }) => /^(red|green|blue|grey)$/i.test(name));
  return channels.length ? [{ label: "Channels in the legend", isShown, paint: () => channels.map(keyOf) }] : [];
}

async function loadTile(url: string): Promise<ImageBitmap> {
  const unreachable = () => Promise.reject(new ApiError(0, null));
  const response = await fetch(url, { signal: AbortSignal.timeout(TILE_TIMEOUT_MS) }).catch(unreachable);
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return response.blob().then(createImageBitmap).catch(unreachable);
}
