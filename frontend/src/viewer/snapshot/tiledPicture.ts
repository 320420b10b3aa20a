/** Paints tiles into a snapshot. It goes block by block, so that the memory needed does not grow with the picture. */
import { getArea, getIntersection } from "ol/extent";
import type TileGrid from "ol/tilegrid/TileGrid";
import type { Box } from "../../shared/geometry";
import { flipBox } from "../../shared/slide/frame";
import { blankCanvas, type Sheet } from "./sheet";

const BLOCK_PX = 1024;
/** In pixels of the tiles. Smoothing looks this far beyond a block. */
const MARGIN_PX = 6;

export interface TileLevel {
  grid: TileGrid;
  z: number;
  load(z: number, x: number, y: number): Promise<ImageBitmap | HTMLCanvasElement>;
}

/** Draws a block's tiles, which are joined first, since tiles that are turned one by one would show their seams. */
export type BlockPainter = (context: CanvasRenderingContext2D) => void;

/** Calls `paint` for each block. It fails if any tile does. */
export async function forEachBlock(
  sheet: Sheet,
  level: TileLevel,
  paint: (draw: BlockPainter, block: Box) => void,
): Promise<void> {
  const { figure, signal } = sheet;
  const slideBox = flipBox(level.grid.getExtent() ?? []);
  const blocks = blocksOf(figure.width, figure.height);
  for (const [index, block] of blocks.entries()) {
    const wanted = getIntersection(figure.boxUnder(block), slideBox) as Box;
    if (!getArea(wanted)) continue;
    const { canvas, box } = await joinTiles(level, wanted);
    signal.throwIfAborted();
    const draw: BlockPainter = (context) => {
      context.save();
      clipTo(context, block);
      figure.enterSlide(context);
      // What a tile has beyond the slide's edge means nothing.
      clipTo(context, slideBox);
      context.imageSmoothingQuality = "high";
      context.drawImage(canvas, box[0], box[1], box[2] - box[0], box[3] - box[1]);
      context.restore();
    };
    paint(draw, block);
    sheet.progress((index + 1) / blocks.length);
  }
}

function blocksOf(width: number, height: number): Box[] {
  const blocks: Box[] = [];
  for (let y = 0; y < height; y += BLOCK_PX) {
    for (let x = 0; x < width; x += BLOCK_PX) {
      blocks.push([x, y, Math.min(x + BLOCK_PX, width), Math.min(y + BLOCK_PX, height)]);
    }
  }
  return blocks;
}

/** A picture of the wanted box and a margin, with the box that it has. */
async function joinTiles({ grid, z, load }: TileLevel, wanted: Box): Promise<{ canvas: HTMLCanvasElement; box: Box }> {
  const scale = grid.getResolution(z);
  const side = grid.getTileSize(z) as number;
  const [, , slideWidth, slideHeight] = flipBox(grid.getExtent() ?? []);
  const left = Math.max(0, Math.floor(wanted[0] / scale) - MARGIN_PX);
  const top = Math.max(0, Math.floor(wanted[1] / scale) - MARGIN_PX);
  const right = Math.ceil(Math.min(slideWidth / scale, wanted[2] / scale + MARGIN_PX));
  const bottom = Math.ceil(Math.min(slideHeight / scale, wanted[3] / scale + MARGIN_PX));
  const context = blankCanvas(right - left, bottom - top);
  const place = async (column: number, row: number) => {
    const tile = await load(z, column, row).catch((error: Error) => {
      throw new Error(`A part of the picture has not loaded. ${error.message}`);
    });
    context.drawImage(tile, column * side - left, row * side - top);
    if (tile instanceof ImageBitmap) tile.close();
  };
  const placing: Promise<void>[] = [];
  for (let row = Math.floor(top / side); row * side < bottom; row++) {
    for (let column = Math.floor(left / side); column * side < right; column++) placing.push(place(column, row));
  }
  await Promise.all(placing);
  return { canvas: context.canvas, box: [left * scale, top * scale, right * scale, bottom * scale] };
}

function clipTo(context: CanvasRenderingContext2D, [x0, y0, x1, y1]: Box): void {
  context.beginPath();
  context.rect(x0, y0, x1 - x0, y1 - y0);
  context.clip();
}
