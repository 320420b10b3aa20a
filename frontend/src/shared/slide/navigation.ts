/** The keys and switches that every page with a slide has. */
import { byId } from "../dom";
import type { Bindings } from "../keys";
import type { SlideMap } from "./slideMap";

/** Wires a checkbox, and returns what its key does. */
export function toggle(id: string, apply: (on: boolean) => void): () => void {
  const box = byId<HTMLInputElement>(id);
  box.onchange = () => apply(box.checked);
  return () => box.click();
}

export const PAGING: Bindings = {
  PageUp: () => byId("previous-slide").click(),
  PageDown: () => byId("next-slide").click(),
};

export function panAndZoom(slideMap: SlideMap): Bindings {
  return {
    "+": () => slideMap.zoom(1.5),
    "=": () => slideMap.zoom(1.5),
    "-": () => slideMap.zoom(1 / 1.5),
    ",": () => slideMap.focus.step(-1),
    ".": () => slideMap.focus.step(1),
    Z: () => slideMap.focus.toggle(),
    ArrowLeft: () => slideMap.pan(-0.25, 0),
    ArrowRight: () => slideMap.pan(0.25, 0),
    ArrowUp: () => slideMap.pan(0, -0.25),
    ArrowDown: () => slideMap.pan(0, 0.25),
  };
}
