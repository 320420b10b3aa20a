/** Follows one pointer at a time, so that a palm or a second finger never becomes part of a stroke. */
import Interaction from "ol/interaction/Interaction";
import type MapBrowserEvent from "ol/MapBrowserEvent";
import type { Mode } from "../editor";
import { flip } from "../frame";
import type { Pointer, Tool } from "./tool";

const PEN_SEEN = "coverslip-pen";
const PEN_ERASER_BUTTON = 32;

interface Hand {
  /** The tool to draw with; none while she pans. */
  ready(): Tool | undefined;
  /** What a stroke does while no key is held. */
  mode(): Mode;
  began(): void;
  moved(pointer: Pointer): void;
}

export function toolInput(hand: Hand): Interaction {
  let press: { id: number; finger: boolean; tool: Tool } | null = null;

  function down(event: PointerEvent, pointer: Pointer): boolean {
    const finger = event.pointerType === "touch";
    if (event.pointerType === "pen") sessionStorage.setItem(PEN_SEEN, "yes");
    if (press && !press.finger && finger) return false;
    if (press) {
      // That finger was the start of a pinch, or a palm that came down before the pen.
      if (press.tool.cancelPress) press.tool.cancelPress();
      else press.tool.end(false);
      press = null;
    }
    const tool = hand.ready();
    const draws = finger ? event.isPrimary && !sessionStorage.getItem(PEN_SEEN) : ![1, 2].includes(event.button);
    if (!tool || !draws) return true;
    press = { id: event.pointerId, finger, tool };
    hand.began();
    tool.down?.(pointer);
    return false;
  }

  // Returns whether the event goes on to panning and zooming.
  function handleEvent({ type, originalEvent, coordinate, pixel }: MapBrowserEvent): boolean {
    if (!type.startsWith("pointer")) return true;
    const event = originalEvent as PointerEvent;
    const mode = event.altKey || event.buttons & PEN_ERASER_BUTTON ? "erase" : event.shiftKey ? "add" : hand.mode();
    const pointer: Pointer = { at: flip(coordinate), pixel, mode };
    if (type === "pointerdown") return down(event, pointer);
    if (press && press.id !== event.pointerId) return type === "pointerup";
    if (type === "pointermove") {
      hand.moved(pointer);
      if (!press) hand.ready()?.hover?.(pointer);
    } else if (type === "pointerdrag") {
      press?.tool.drag?.(pointer);
      return !press;
    } else if (type === "pointerup") {
      press?.tool.up?.(pointer);
      press = null;
    }
    return true;
  }

  return new Interaction({ handleEvent });
}
