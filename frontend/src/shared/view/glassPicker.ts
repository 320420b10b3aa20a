/** Asks for a click on empty glass. It covers the slide meanwhile, so that the click reaches no tool. */
import { element } from "../dom";
import { glassColour, type Rgb } from "../slide/colours";
import type { SlideMap } from "../slide/slideMap";

const RADIUS_PX = 6;
const ASK = "Click empty glass. Esc cancels.";
const ASK_AGAIN = "That does not look like empty glass. Click a clear place on the slide, or press Esc.";

export class GlassPicker {
  private readonly hint = element("span", { className: "notice", ariaLive: "polite" });
  private readonly cover = element("button", { id: "pick-glass", type: "button" }, this.hint);

  /** `changed` is called when it starts or stops. */
  constructor(private readonly changed: () => void) {}

  get isPicking(): boolean {
    return this.cover.isConnected;
  }

  start(slideMap: SlideMap, picked: (white: Rgb) => void): void {
    this.cover.onclick = (event) => {
      // By keyboard, it takes the middle of the view.
      const pixel = event.detail ? slideMap.map.getEventPixel(event) : slideMap.size.map((side) => side / 2);
      const patch = slideMap.pixelsAround(pixel, RADIUS_PX);
      const white = patch && glassColour(patch);
      this.hint.textContent = ASK_AGAIN;
      if (!white) return;
      this.stop();
      picked(white);
    };
    this.hint.textContent = ASK;
    slideMap.map.getViewport()?.after(this.cover);
    this.cover.focus();
    this.changed();
  }

  stop(): void {
    this.cover.remove();
    this.changed();
  }
}
