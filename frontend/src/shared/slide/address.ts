/** Keeps the view in the page's address, so that a reload or a link shows the same. */
import { flip } from "./frame";
import type { SlideMap } from "./slideMap";

export function keepInAddress(slideMap: SlideMap): void {
  const write = () => history.replaceState(null, "", addressOf(slideMap));
  slideMap.focus.onChange(write);
  slideMap.map.on("moveend", write);
  addEventListener("hashchange", () => readAddress(slideMap));
  readAddress(slideMap);
  // A turn ends with "moveend" too. Writing at each step of it would pass Safari's limit on changes of the address.
  let { flipped } = slideMap.orientation;
  slideMap.onOrient(() => {
    if (slideMap.orientation.flipped !== flipped) queueMicrotask(write); // once a link's place is set too
    flipped = slideMap.orientation.flipped;
  });
}

function readAddress(slideMap: SlideMap): void {
  const address = new URLSearchParams(location.hash.slice(1));
  const plane = Number.parseInt(address.get("plane") ?? "", 10);
  const [x = 0, y = 0, scale = 0, degrees = 0] = ["x", "y", "scale", "turn"].map((name) => Number(address.get(name)));
  slideMap.orient({ degrees: Number.isFinite(degrees) ? degrees : 0, flipped: address.get("flip") === "1" });
  if (!(Number.isFinite(x + y + scale) && scale > 0)) {
    slideMap.fit();
  } else {
    slideMap.view.setResolution(scale);
    slideMap.view.setCenter(flip([x, y]));
  }
  slideMap.focus.show(plane ? plane - 1 : null);
}

/** The view, as the part of an address from its `#`. */
export function addressOf({ centre, scale, focus, orientation }: SlideMap): string {
  const [x, y] = centre.map((value) => Number(value.toFixed(2)));
  const parts = [`x=${x}`, `y=${y}`, `scale=${Number(scale.toPrecision(6))}`];
  if (focus.plane !== null) parts.push(`plane=${focus.plane + 1}`);
  if (orientation.degrees) parts.push(`turn=${orientation.degrees}`);
  if (orientation.flipped) parts.push("flip=1");
  return `#${parts.join("&")}`;
}
