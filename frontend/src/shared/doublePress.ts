/** Tells the second press of a double click or tap from a new intention. */

/** The double-click time that Windows, macOS and the Linux desktops have by default, at most. */
const WITHIN_MS = 500;
const MOUSE_RADIUS_PX = 8;
const FINGER_RADIUS_PX = 24;

export interface Press {
  x: number;
  y: number;
  /** In milliseconds since 1970, so that it means the same on the next page. */
  time: number;
  byMouse: boolean;
}

/** `clickCount` is the system's own count, which knows the double-click time that she has set. */
export function repeats(press: Press, earlier: Press | null, clickCount = 0): boolean {
  if (!earlier || !isNear(press, earlier)) return false;
  return clickCount > 1 || Math.abs(press.time - earlier.time) < WITHIN_MS;
}

function isNear(press: Press, earlier: Press): boolean {
  const radius = press.byMouse ? MOUSE_RADIUS_PX : FINGER_RADIUS_PX;
  return Math.hypot(press.x - earlier.x, press.y - earlier.y) <= radius;
}
