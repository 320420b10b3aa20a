/**
 * A layer for more objects than one frame can draw. It paints a few milliseconds a frame on a hidden canvas, and
 * meanwhile moves the last finished canvas along with the slide. What fits into one frame appears at once.
 */
import { buffer, containsExtent, getHeight, getWidth, intersects } from "ol/extent";
import Layer from "ol/layer/Layer";
import type { FrameState } from "ol/Map";
import { element } from "../dom";
import type { Box } from "../geometry";
import { flipBox } from "../slide/frame";
import { drawsMirrored } from "../slide/mirror";
import { SlideCanvas } from "./slideCanvas";

const MARGIN_PX = 160;
const SLICE_MS = 10;
const STEPS_BETWEEN_CLOCKS = 50;

/** Yields after each object. */
export type Painter = (canvas: SlideCanvas) => Iterator<unknown>;

export class PaintedLayer extends Layer {
  private readonly container: HTMLElement;
  private spare = element("canvas", {});
  private shown: SlideCanvas | null = null;
  private work: { canvas: SlideCanvas; steps: Iterator<unknown> } | null = null;
  private outdated = false;
  private nextSlice = 0;

  constructor(
    className: string,
    private readonly paint: Painter,
  ) {
    super({});
    this.container = element("div", { className });
    Object.assign(this.container.style, { position: "absolute", transformOrigin: "top left" });
  }

  repaint(): void {
    this.outdated = true;
    this.changed();
  }

  /** Clears the layer at once, for when the old picture would mislead even for a moment. */
  clear(): void {
    this.shown = null;
    this.work = null;
    this.container.replaceChildren();
    this.changed();
  }

  override render(frame: FrameState): HTMLElement {
    const view = flipBox(frame.extent ?? []);
    const scale = frame.viewState.resolution;
    const turn = { rotation: frame.viewState.rotation, mirrored: drawsMirrored() };
    if (this.work && isFarOff(this.work.canvas, view, scale)) {
      this.work = null;
      this.outdated = true;
    }
    const needed = buffer(view, (MARGIN_PX / 2) * scale);
    const fits = (canvas: SlideCanvas) =>
      canvas.scale === scale &&
      canvas.ratio === frame.pixelRatio &&
      canvas.turn.rotation === turn.rotation &&
      canvas.turn.mirrored === turn.mirrored &&
      containsExtent(canvas.box, needed);
    const isCurrent = () => !this.outdated && this.shown !== null && fits(this.shown);
    if (!this.work && !isCurrent()) {
      const box = buffer(view, MARGIN_PX * scale) as Box;
      const canvas = new SlideCanvas(this.spare, box, scale, frame.pixelRatio, turn);
      this.work = { canvas, steps: this.paint(canvas) };
      this.outdated = false;
      this.continuePainting();
    }
    this.container.ariaBusy = String(!isCurrent() || this.work !== null);
    this.container.style.transform = turning(frame, view);
    this.shown?.place(view, scale);
    const visible = this.shown && !this.shown.isBlank ? this.shown.element : null;
    if (visible !== this.container.firstChild) this.container.replaceChildren(...(visible ? [visible] : []));
    return this.container;
  }

  /** Continues in animation frames of its own, because asking the map for a frame would draw all tiles again. */
  private continuePainting(): void {
    cancelAnimationFrame(this.nextSlice);
    if (!this.work) return;
    const { canvas, steps } = this.work;
    const deadline = performance.now() + SLICE_MS;
    let done = false;
    while (!done && performance.now() < deadline) {
      for (let step = 0; step < STEPS_BETWEEN_CLOCKS && !done; step++) done = steps.next().done ?? false;
      canvas.flush();
    }
    if (done) {
      this.spare = this.shown?.element ?? element("canvas", {});
      this.shown = canvas;
      this.work = null;
      return;
    }
    this.nextSlice = requestAnimationFrame(() => {
      this.continuePainting();
      if (!this.work) this.changed();
    });
  }
}

/** The canvas lies along the slide's axes, in the box around the view. This turns that box about the screen's middle. */
function turning({ size: [width = 0, height = 0], viewState }: FrameState, view: Box): string {
  const { rotation, resolution } = viewState;
  if (!rotation) return "";
  const corner = `${-getWidth(view) / resolution / 2}px, ${-getHeight(view) / resolution / 2}px`;
  return `translate(${width / 2}px, ${height / 2}px) rotate(${rotation}rad) translate(${corner})`;
}

function isFarOff(canvas: SlideCanvas, view: Box, scale: number): boolean {
  return !intersects(canvas.box, view) || Math.abs(Math.log2(canvas.scale / scale)) > 1;
}
