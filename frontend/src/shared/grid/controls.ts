/** The keys and buttons of a thumbnail grid, and the queue that keeps its requests in order. */
import { showNotice } from "../dom";
import { type Bindings, nameOf } from "../keys";
import type { ThumbnailGrid } from "./thumbnailGrid";

const ARROWS: Record<string, [number, 0 | 1 | -1]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
let queue = Promise.resolve();

/** Runs the work after all that was queued before it, so that an undo never overtakes its answer. */
export function enqueue(work: () => unknown, failed: () => void = () => {}): void {
  queue = queue
    .then(() => work())
    .then(
      () => {},
      (error: Error) => {
        showNotice("problem", error.message);
        failed();
      },
    );
}

/** A button with `data-key` does what that key does. */
export function bindControls(grid: ThumbnailGrid, undo: () => unknown, pageKeys: Bindings): void {
  const bindings: Bindings = {
    U: () => enqueue(undo),
    "Ctrl+Z": () => enqueue(undo),
    A: () => grid.selectInView(),
    Escape: () => grid.selectNone(),
    " ": () => grid.toggle(),
    Enter: () => grid.open(),
    D: () => grid.toggleOutlines(),
    "+": () => grid.zoom(1.25),
    "-": () => grid.zoom(0.8),
    ...pageKeys,
  };
  addEventListener("keydown", (event) => {
    const target = event.target as Element;
    const arrow = ARROWS[event.key];
    const action = bindings[nameOf(event)];
    const pressesControl = target.matches("button, a") && [" ", "Enter"].includes(event.key);
    if (!(arrow || action) || pressesControl || event.altKey || target.closest("select, dialog")) return;
    event.preventDefault();
    if (arrow) grid.move(...arrow, event.shiftKey);
    else if (!event.repeat) action?.();
  });
  addEventListener("click", ({ target, detail }) => {
    const pressed = (target as Element).closest<HTMLElement>("button");
    bindings[pressed?.dataset.key ?? ""]?.();
    // A button that kept the focus would take the next Space or Enter.
    if (pressed && detail && !document.querySelector("dialog[open]")) grid.focus();
  });
}
