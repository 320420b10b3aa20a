/** The click tool on the page. It tells clicks from boxes, and shows the prompts and what is being waited for. */
import { boundingExtent, containsCoordinate, getArea, getIntersection } from "ol/extent";
import { byId } from "../../dom";
import { type Press, repeats } from "../../doublePress";
import type { Box } from "../../geometry";
import { rectangle } from "../../slide/clipping";
import type { Drawing } from "../drawing";
import { advise, toast } from "../messages";
import { distance, type Pointer, type Tool } from "../tools/tool";
import type { ViewPreparation } from "./preparation";
import { PromptMarks } from "./promptMarks";

/** More than a pen or a finger slides in a tap. */
const SHORTEST_DRAG_PX = 10;

export class ClickTool implements Tool {
  private readonly marks = new PromptMarks();
  private start: Pointer | null = null;
  private lastClick: (Press & Pick<Pointer, "mode">) | null = null;
  private isSelected = false;
  private hasExplained = false;
  private isLeaving = false;

  constructor(
    private readonly drawing: Pick<Drawing, "slideMap" | "outliner" | "toolbox" | "saveAll">,
    private readonly preparation: ViewPreparation,
  ) {
    const { slideMap, outliner } = drawing;
    slideMap.map.addLayer(this.marks.layer);
    slideMap.onRest(() => this.prepare());
    outliner.onChange(() => this.show());
    preparation.onChange = () => this.show();
    addEventListener("beforeunload", (event) => {
      if (outliner.isWaiting) event.preventDefault();
    });
    addEventListener("click", (event) => void this.finishBeforeLeaving(event));
  }

  setSelected(selected: boolean): void {
    this.isSelected = selected;
    this.hasExplained = false;
    this.prepare();
  }

  down(pointer: Pointer): void {
    this.start = pointer;
  }

  drag(pointer: Pointer): void {
    const { start } = this;
    if (start) this.drawing.toolbox.sketch(isDrag(start, pointer) ? rectangle(start.at, pointer.at) : null, start.mode);
  }

  up(pointer: Pointer): void {
    const { start } = this;
    const { slideMap, outliner } = this.drawing;
    const view = slideMap.shownView;
    this.cancelPress();
    if (!start || !view) return;
    const box = getIntersection(boundingExtent([start.at, pointer.at]), view.bounds) as Box;
    if (isDrag(start, pointer) && getArea(box)) outliner.box(box, start.mode, view);
    else if (!this.isSecondClick(start) && containsCoordinate(view.bounds, start.at))
      outliner.click(start.at, start.mode, view);
  }

  cancelPress(): void {
    this.start = null;
    this.drawing.toolbox.sketch(null);
  }

  end(): void {
    this.cancelPress();
    this.drawing.outliner.release();
  }

  /** A click has no shape for the outbox until it is answered, so a link, as to the next slide, waits for that. */
  private async finishBeforeLeaving(event: MouseEvent): Promise<void> {
    const { outliner } = this.drawing;
    const link = event.target instanceof Element ? event.target.closest<HTMLAnchorElement>("a[href]") : null;
    const opensElsewhere = link?.target || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!link || opensElsewhere || event.defaultPrevented || !outliner.isWaiting) return;
    event.preventDefault();
    if (this.isLeaving) return;
    this.isLeaving = true;
    await this.drawing.saveAll();
    this.isLeaving = false;
    if (outliner.isWaiting) toast("Your last click is still being outlined. Try again in a moment, or undo it.");
    else location.assign(link.href);
  }

  private isSecondClick({ pixel: [x = 0, y = 0], mode, byFinger }: Pointer): boolean {
    const earlier = this.lastClick;
    this.lastClick = { x, y, time: performance.now(), byMouse: !byFinger, mode };
    return earlier?.mode === mode && repeats(this.lastClick, earlier);
  }

  private prepare(): void {
    this.preparation.prepare(this.isSelected ? this.drawing.slideMap.shownView : null);
  }

  private show(): void {
    const { outliner, toolbox } = this.drawing;
    const { state, reason } = this.preparation;
    this.marks.show(outliner.shownPrompts);
    byId("click-state").textContent = this.status;
    byId("click-state").dataset.state = state;
    byId("map").classList.toggle("outlining", outliner.isWaiting);
    if (state !== "unavailable" || this.hasExplained) return;
    this.hasExplained = true;
    advise(`Click to outline is not available. ${reason}`, { "Take the wand": () => toolbox.choose("wand") });
  }

  private get status(): string {
    const { isWaiting, delay } = this.drawing.outliner;
    if (isWaiting && delay) return "Your clicks wait for the server …";
    if (this.preparation.state === "preparing") return "Preparing this view …";
    return isWaiting ? "Outlining …" : "";
  }
}

function isDrag(start: Pointer, end: Pointer): boolean {
  return distance(start.pixel, end.pixel) > SHORTEST_DRAG_PX;
}
