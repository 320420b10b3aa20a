/**
 * A layer for more objects than one frame can draw. It paints a few milliseconds a frame on a hidden sheet, and
 * meanwhile moves the last finished sheet along with the slide. What fits into one frame appears at once.
 */
import { buffer, containsExtent, intersects } from "ol/extent";
import Layer from "ol/layer/Layer";
import type { FrameState } from "ol/Map";
import { element } from "../shared/dom";
import { flipBox } from "./frame";
import { Sheet } from "./sheet";
import type { Box } from "./types";

const MARGIN_PX = 160;
const SLICE_MS = 10;
const STEPS_BETWEEN_CLOCKS = 50;

/** Yields after each object. */
export type Painter = (sheet: Sheet) => Iterator<unknown>;

export class PaintedLayer extends Layer {
  private readonly holder: HTMLElement;
  private spare = element("canvas", {});
  private shown: Sheet | null = null;
  private work: { sheet: Sheet; steps: Iterator<unknown> } | null = null;
  private outdated = false;
  private nextSlice = 0;

  constructor(
    className: string,
    private readonly paint: Painter,
  ) {
    super({});
    this.holder = element("div", { className });
    this.holder.style.position = "absolute";
  }

  repaint(): void {
    this.outdated = true;
    this.changed();
  }

  /** For when what is on the screen would mislead, even for a moment. */
  wipe(): void {
    this.shown = this.work = null;
    this.holder.replaceChildren();
    this.changed();
  }

  override render(frame: FrameState): HTMLElement {
    const [view, scale] = [flipBox(frame.extent ?? []), frame.viewState.resolution];
    if (this.work && isFarOff(this.work.sheet, view, scale)) [this.work, this.outdated] = [null, true];
    const needed = buffer(view, (MARGIN_PX / 2) * scale);
    const fits = ({ box, scale: own, ratio }: Sheet) =>
      own === scale && ratio === frame.pixelRatio && containsExtent(box, needed);
    const isCurrent = () => !this.outdated && this.shown !== null && fits(this.shown);
    if (!this.work && !isCurrent()) {
      const sheet = new Sheet(this.spare, buffer(view, MARGIN_PX * scale) as Box, scale, frame.pixelRatio);
      [this.work, this.outdated] = [{ sheet, steps: this.paint(sheet) }, false];
      this.carryOn();
    }
    this.holder.ariaBusy = String(!isCurrent() || this.work !== null);
    this.shown?.place(view, scale);
    const canvas = this.shown && !this.shown.isBlank ? this.shown.canvas : null;
    if (canvas !== this.holder.firstChild) this.holder.replaceChildren(...(canvas ? [canvas] : []));
    return this.holder;
  }

  /** It goes on in frames of its own, as asking the map for one would draw all tiles again. */
  private carryOn(): void {
    cancelAnimationFrame(this.nextSlice);
    if (!this.work) return;
    const { sheet, steps } = this.work;
    const deadline = performance.now() + SLICE_MS;
    let done = false;
    while (!done && performance.now() < deadline) {
      for (let step = 0; step < STEPS_BETWEEN_CLOCKS && !done; step++) done = steps.next().done ?? false;
      sheet.flush();
    }
    if (done) {
      this.spare = this.shown?.canvas ?? element("canvas", {});
      [this.shown, this.work] = [sheet, null];
      return;
    }
    this.nextSlice = requestAnimationFrame(() => {
      this.carryOn();
      if (!this.work) this.changed();
    });
  }
}

function isFarOff(sheet: Sheet, view: Box, scale: number): boolean {
  return !intersects(sheet.box, view) || Math.abs(Math.log2(sheet.scale / scale)) > 1;
}
