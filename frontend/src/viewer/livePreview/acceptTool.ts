/** Dragging the region in which the live preview is accepted. */
import { distance, type Pointer, type Tool, type ToolContext } from "../../shared/drawing/tools/tool";
import type { Area, XY } from "../../shared/geometry";
import { screenRectangle } from "../../shared/slide/orientation";

const SHORTEST_DRAG_PX = 10;

export class AcceptTool implements Tool {
  onSelect: (selected: boolean) => void = () => {};
  private start: Pointer | null = null;

  /** `released` is called at the end of each press, with the region if she has dragged one. */
  constructor(
    private readonly context: Pick<ToolContext, "sketch" | "slideMap">,
    private readonly released: (region: Area | null) => void,
  ) {}

  get isPressed(): boolean {
    return this.start !== null;
  }

  setSelected(selected: boolean): void {
    this.onSelect(selected);
  }

  down(pointer: Pointer): void {
    this.start = pointer;
  }

  drag({ at }: Pointer): void {
    if (this.start) this.context.sketch(this.between(this.start.at, at));
  }

  up({ at, pixel }: Pointer): void {
    const { start } = this;
    const isDrag = start && distance(start.pixel, pixel) > SHORTEST_DRAG_PX;
    this.release(isDrag ? this.between(start.at, at) : null);
  }

  end(): void {
    this.release(null);
  }

  private between(from: XY, to: XY): Area {
    return screenRectangle(from, to, this.context.slideMap.orientation);
  }

  private release(region: Area | null): void {
    if (!this.start) return;
    this.start = null;
    this.context.sketch(null);
    this.released(region);
  }
}
