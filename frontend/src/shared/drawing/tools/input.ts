/** Follows one pointer at a time, so that a palm or a second finger never becomes part of a stroke. */
import Interaction from "ol/interaction/Interaction";
import type MapBrowserEvent from "ol/MapBrowserEvent";
import { flip } from "../../slide/frame";
import type { Mode } from "../editor";
import type { Pointer, Tool } from "./tool";

const PEN_SEEN = "coverslip-pen";
const PEN_ERASER_BUTTON = 32;

interface ToolSource {
  /** The tool to draw with; none while the user pans. */
  ready(): Tool | undefined;
  /** What a stroke does while no key is held. */
  mode(): Mode;
  began(): void;
  moved(pointer: Pointer): void;
}

export function toolInput(tools: ToolSource): Interaction {
  let press: { id: number; finger: boolean; tool: Tool } | null = null;

  function modeOf(event: PointerEvent): Mode {
    if (event.altKey || event.buttons & PEN_ERASER_BUTTON) return "erase";
    return event.shiftKey ? "add" : tools.mode();
  }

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
    const tool = tools.ready();
    const draws = finger ? event.isPrimary && !sessionStorage.getItem(PEN_SEEN) : ![1, 2].includes(event.button);
    if (!tool || !draws) return true;
    press = { id: event.pointerId, finger, tool };
    tools.began();
    tool.down?.(pointer);
    return false;
  }

  // Returns whether the event goes on to panning and zooming.
  function handleEvent({ type, originalEvent, coordinate, pixel }: MapBrowserEvent): boolean {
    if (!type.startsWith("pointer")) return true;
    const event = originalEvent as PointerEvent;
    const pointer: Pointer = {
      at: flip(coordinate),
      pixel,
      mode: modeOf(event),
      byFinger: event.pointerType === "touch",
    };
    if (type === "pointerdown") return down(event, pointer);
    if (press && press.id !== event.pointerId) return type === "pointerup";
    if (type === "pointermove") {
      tools.moved(pointer);
      if (!press) tools.ready()?.hover?.(pointer);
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
