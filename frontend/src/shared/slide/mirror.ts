/**
 * OpenLayers can turn a map, but not flip it. So the style sheet mirrors its finished picture, and the pointer is
 * mirrored on its way in. Between the two, all layers, tools and the map's pixels know nothing of it.
 */
import type OlMap from "ol/Map";
import type { Size } from "ol/size";
import { Text } from "ol/style";

/** Of the map that is being drawn. Styles are not told which map they are for. */
let isDrawingMirrored = false;

export function drawsMirrored(): boolean {
  return isDrawingMirrored;
}

/** Returns the function that mirrors the map, or stops that. */
export function mirrorable(map: OlMap): (mirrored: boolean) => void {
  let isMirrored = false;
  const pixelOnScreen = map.getEventPixel.bind(map);
  map.getEventPixel = (event) => {
    const [x = 0, y = 0] = pixelOnScreen(event);
    return [isMirrored ? (map.getSize()?.[0] ?? 0) - x : x, y];
  };
  map.on("precompose", () => {
    isDrawingMirrored = isMirrored;
  });
  map.on("postcompose", () => {
    isDrawingMirrored = false;
  });
  return (mirrored) => {
    if (mirrored === isMirrored) return;
    isMirrored = mirrored;
    map.getViewport()?.classList.toggle("mirrored", mirrored);
    for (const layer of map.getAllLayers()) layer.changed();
  };
}

/** Text on a slide. On a flipped one it is drawn mirrored, so that it reads right. */
export class SlideText extends Text {
  override getScaleArray(): Size {
    return [isDrawingMirrored ? -1 : 1, 1];
  }
}
