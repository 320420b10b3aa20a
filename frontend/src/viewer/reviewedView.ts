/** Marking the view as reviewed. Done carelessly, it teaches the model that unseen targets are background. */
import type { Classes } from "../shared/drawing/classes";
import { advise } from "../shared/drawing/messages";
import type { ReviewedRegions } from "../shared/drawing/reviewedRegions";
import type { Shapes } from "../shared/drawing/shapes";
import type { Area } from "../shared/geometry";
import { rectangle } from "../shared/slide/clipping";
import type { SlideMap } from "../shared/slide/slideMap";

/** Four times coarser than close viewing is about 10x, below which single hyphae are easily missed. */
const COARSEST = 4;

export class ReviewedView {
  constructor(
    private readonly slideMap: SlideMap,
    private readonly shapes: Shapes,
    private readonly regions: ReviewedRegions,
    private readonly classes: Classes,
  ) {}

  mark(): void {
    const markIt = () => this.regions.mark(this.area);
    const doubt =
      "At this magnification small things cannot be seen. Any that are not outlined would count as background.";
    if (this.tooCoarse && !this.regions.covers(this.area)) advise(doubt, { "Mark it anyway": markIt });
    else markIt();
  }

  /** Whether a target is outlined on this slide. */
  get hasTargets(): boolean {
    return [...this.shapes.all.values()].some(
      (shape) => !shape.deleted && shape.kind === "outline" && this.classes.get(shape.class_id)?.is_target,
    );
  }

  private get area(): Area {
    const [x0, y0, x1, y1] = this.slideMap.visibleBox;
    return rectangle([x0, y0], [x1, y1]);
  }

  private get tooCoarse(): boolean {
    return this.slideMap.scale > COARSEST * this.slideMap.closeScale;
  }
}
