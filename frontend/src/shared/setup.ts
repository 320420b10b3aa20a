/** The data that a page's template hands to its script, as JSON in the element `#setup`. */
import type { ShapeClass, ShownChannel } from "./apiTypes";
import { byId } from "./dom";
import type { SlideInfo } from "./geometry";

/** The setup of every page that shows one slide with shapes. */
export interface Setup {
  slide: SlideInfo;
  projectId: number;
  user: { id: number; name: string; trainee: boolean };
  classes: ShapeClass[];
  channels: ShownChannel[];
  /** Whether each shape stands for one object, so that two which overlap are still two. */
  marksObjects: boolean;
}

export function readSetup<T>(): T {
  return JSON.parse(byId("setup").textContent ?? "");
}
