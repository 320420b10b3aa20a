/** The keys and buttons that every wall has, and the order in which answers go out. */
import { tell } from "../shared/dom";
import { type Bindings, nameOf } from "../viewer/keys";
import type { Wall } from "./wall";

const ARROWS: Record<string, [number, 0 | 1 | -1]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
let turn = Promise.resolve();

/** One after another, so that an undo never overtakes its answer. */
export function inTurn(work: () => unknown, failed: () => void = () => {}): void {
  turn = turn
    .then(() => work())
    .then(
      () => {},
      (error: Error) => {
        tell("problem", error.message);
        failed();
      },
    );
}

/** A button with `data-key` does what that key does. */
export function bindControls(wall: Wall, undo: () => unknown, own: Bindings): void {
  const bindings: Bindings = {
    ...own,
    U: () => inTurn(undo),
    "Ctrl+Z": () => inTurn(undo),
    A: () => wall.selectInView(),
    Escape: () => wall.selectNone(),
    " ": () => wall.toggle(),
    Enter: () => wall.open(),
    D: () => wall.toggleOutlines(),
    "+": () => wall.zoom(1.25),
    "-": () => wall.zoom(0.8),
  };
  addEventListener("keydown", (event) => {
    const [target, arrow, action] = [event.target as Element, ARROWS[event.key], bindings[nameOf(event)]];
    const pressing = target.matches("button, a") && [" ", "Enter"].includes(event.key);
    if (!(arrow || action) || pressing || event.altKey || target.closest("select, dialog")) return;
    event.preventDefault();
    if (arrow) wall.move(...arrow, event.shiftKey);
    else if (!event.repeat) action?.();
  });
  addEventListener("click", ({ target, detail }) => {
    const pressed = (target as Element).closest<HTMLElement>("button");
    bindings[pressed?.dataset.key ?? ""]?.();
    // A button that kept the focus would take the next Space or Enter.
    if (pressed && detail && !document.querySelector("dialog[open]")) wall.focus();
  });
}
