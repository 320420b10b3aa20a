/** A slide's tiles, of one focal plane or all in focus. */
import type { Extent } from "ol/extent";
import type Projection from "ol/proj/Projection";
import ImageTile from "ol/source/ImageTile";
import type TileGrid from "ol/tilegrid/TileGrid";
import type { Plane } from "../geometry";

export function onPlane(url: string, plane: Plane): string {
  return plane === null ? url : `${url}?plane=${plane}`;
}

export class SlideTiles extends ImageTile {
  /** They are part of each address, so that a browser never shows a cached tile of other windows. */
  windows = "";

  constructor(
    private readonly root: string,
    readonly grid: TileGrid,
    projection: Projection,
  ) {
    super({ tileGrid: grid, projection, transition: 0, zDirection: -1 });
    this.show(null);
  }

  /** OpenLayers draws the former key's tiles until the new ones are there, and keeps each key's in its cache. */
  show(plane: Plane, windows = this.windows): void {
    this.windows = windows;
    this.setUrl((z, x, y) => this.address(z, x, y, plane, windows));
    this.setKey(`plane-${plane}-${windows}`);
  }

  /** Loads a plane's tiles into the browser's cache, so that the whole view changes focus at once. */
  fetchAhead(plane: number, extent: Extent, resolution: number): void {
    this.grid.forEachTileCoord(extent, this.grid.getZForResolution(resolution, -1), ([z = 0, x = 0, y = 0]) => {
      Object.assign(new Image(), { fetchPriority: "low", src: this.address(z, x, y, plane) });
    });
  }

  address(z: number, x: number, y: number, plane: Plane, windows = this.windows): string {
    const url = onPlane(`${this.root}${this.grid.getMaxZoom() - z}/${x}/${y}/`, plane);
    return windows ? `${url}${plane === null ? "?" : "&"}windows=${encodeURIComponent(windows)}` : url;
  }
}
