/** Pointer tolerances in screen pixels. A pen or a finger lands less exactly than a mouse, and slides as it taps. */
export const REACH_PX = matchMedia("(any-pointer: coarse)").matches
  ? { shape: 12, vertex: 14, tap: 6 }
  : { shape: 5, vertex: 7, tap: 1 };
