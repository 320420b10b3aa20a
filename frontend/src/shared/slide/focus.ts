/** The focus knob of a stack: a slider, Shift+wheel and keys. A slide with one plane has none. */
import { button, element } from "../dom";
import type { Plane, Planes } from "../geometry";

/** A mouse's notch is larger, and always makes one step; a touchpad sends many small movements. */
const WHEEL_STEP = 40;

/** Whether something that belongs to a plane, or to all, is in the picture of the `shown` one. */
export function showsPlane(shown: Plane, plane: Plane): boolean {
  return plane === null || shown === null || plane === shown;
}

export class Focus {
  plane: Plane = null;
  readonly count: number;
  /** The last single plane that was shown. Stepping from the all-in-focus picture starts there. */
  private last: number;
  private wheeled = 0;
  private readonly listeners: (() => void)[] = [];
  private readonly slider: HTMLInputElement;
  private readonly readout = element("output", { ariaLive: "polite" });
  private readonly all = button("All in focus", () => this.toggle());

  constructor({ planes, caveat }: Planes, stage: HTMLElement) {
    this.count = planes;
    this.last = (planes - 1) >> 1;
    this.slider = element("input", { type: "range", min: "1", max: String(planes), ariaLabel: "Focal plane" });
    if (caveat) stage.append(element("p", { className: "caveat notice warn" }, caveat));
    if (planes < 2) return;
    this.all.title = "The sharpest parts of all planes in one picture (Z)";
    this.slider.title = "Focus (comma and full stop, or Shift+wheel)";
    const followSlider = () => this.show(this.slider.valueAsNumber - 1);
    this.slider.oninput = followSlider;
    this.slider.onclick = followSlider;
    stage.append(element("div", { className: "focus" }, this.readout, this.slider, this.all));
    stage.addEventListener("wheel", (event) => this.wheel(event), { capture: true, passive: false });
    this.render();
  }

  /** The planes that the next step may lead to. */
  get near(): number[] {
    const planes = this.plane === null ? [this.last] : [this.plane - 1, this.plane + 1];
    return planes.filter((plane) => this.count > 1 && plane >= 0 && plane < this.count);
  }

  shows(plane: Plane): boolean {
    return showsPlane(this.plane, plane);
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  show(plane: Plane): void {
    const wanted = plane === null || this.count < 2 ? null : Math.min(Math.max(plane, 0), this.count - 1);
    if (wanted === this.plane) return;
    this.plane = wanted;
    this.last = wanted ?? this.last;
    this.render();
    for (const listener of this.listeners) listener();
  }

  step(by: number): void {
    this.show(this.plane === null ? this.last : this.plane + by);
  }

  toggle(): void {
    this.show(this.plane === null ? this.last : null);
  }

  private wheel(event: WheelEvent): void {
    if (!event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    // With Shift, most systems turn the wheel sideways.
    const moved = event.deltaY || event.deltaX;
    this.wheeled += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? moved : Math.sign(moved) * WHEEL_STEP;
    if (Math.abs(this.wheeled) < WHEEL_STEP) return;
    this.step(Math.sign(this.wheeled));
    this.wheeled = 0;
  }

  private render(): void {
    this.slider.valueAsNumber = this.last + 1;
    this.all.ariaPressed = String(this.plane === null);
    this.readout.textContent =
      this.plane === null ? `${this.count} planes` : `Plane ${this.plane + 1} of ${this.count}`;
  }
}
