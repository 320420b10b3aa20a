/**
 * Makes a second click do nothing, on every page. By then the first has often put something else under the pointer: the
 * next finding, another row, the slide or a new page. So the place of the press counts, and not its target.
 * A control inside `data-repeatable` only changes the view, and may be pressed as fast as she likes.
 */
import { type Press, repeats } from "../shared/doublePress";

const LAST_PRESS = "coverslip-last-press";
const CONTROLS = "button, a[href], summary, [type=checkbox], label:has([type=checkbox])";
const REPEATABLE = "[data-repeatable], .ol-control";
/** Not its release: only `mousedown` tells of a slow double click, and the slide must let go of a pointer that it has. */
const EVENTS_OF_A_PRESS = ["pointerdown", "mousedown", "click", "dblclick"] as const;

export function ignoreSecondClicks(): void {
  let earlier: Press | null = null;
  let press: Press | null = null;
  let isSecond = false;

  function follow(event: MouseEvent): void {
    // A click by a key or a script is not a press.
    if (!event.isTrusted || event.button !== 0 || (event.type === "click" && event.detail === 0)) return;
    if (event.type === "pointerdown") {
      earlier = JSON.parse(sessionStorage.getItem(LAST_PRESS) ?? "null");
      press = pressOf(event as PointerEvent);
      isSecond = false;
    }
    if (!press) return;
    isSecond ||= repeats(press, earlier, event.detail);
    if (isSecond) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    if (event.type === "pointerdown" || event.type === "click") remember(press, event, isSecond);
  }

  for (const type of EVENTS_OF_A_PRESS) addEventListener(type, follow, { capture: true });
  // Nobody types in the middle of a double click.
  for (const type of ["keydown", "beforeinput"]) {
    addEventListener(type, () => sessionStorage.removeItem(LAST_PRESS), { capture: true });
  }
}

function pressOf(event: PointerEvent): Press {
  return { x: event.clientX, y: event.clientY, time: timeOf(event), byMouse: event.pointerType === "mouse" };
}

function timeOf(event: Event): number {
  return performance.timeOrigin + event.timeStamp;
}

/** An ignored press is remembered too, so that the third of a triple click does nothing either. */
function remember(press: Press, event: Event, isSecond: boolean): void {
  const target = event.target as Element;
  const isControl = target.closest(CONTROLS) !== null && target.closest(REPEATABLE) === null;
  if (isControl || isSecond) sessionStorage.setItem(LAST_PRESS, JSON.stringify({ ...press, time: timeOf(event) }));
  else sessionStorage.removeItem(LAST_PRESS);
}
