/** Marking the view as reviewed. Done carelessly, it teaches the model that unseen targets are background. */
import type { Classes } from "../shared/drawing/classes";
import { advise } from "../shared/drawing/messages";
import type { ReviewedRegions } from "../shared/drawing/reviewedRegions";
import type { Shapes } from "../shared/drawing/shapes";
import type { Area } from "../shared/geometry";
import { areaOfBox, intersection, isArea, sizeOf } from "../shared/slide/clipping";
import { flipBox } from "../shared/slide/frame";
import type { SlideMap } from "../shared/slide/slideMap";

/** Four times coarser than close viewing is about 10x, below which single hyphae are easily missed. */
const COARSEST = 4;
/** Where tissue is painted, shapes that fill less of the view than this are taken to be mere strokes. */
const FILLED_SHARE = 0.5;

export class ReviewedView {
  constructor(
    private readonly slideMap: SlideMap,
    private readonly shapes: Shapes,
    private readonly regions: ReviewedRegions,
    private readonly classes: Classes,
    private readonly paintsRegions: boolean,
  ) {}

  mark(): void {
    const markIt = () => this.regions.mark(this.area);
    const { doubt } = this;
    if (doubt && !this.regions.covers(this.area)) advise(doubt, { "Mark it anyway": markIt });
    else markIt();
  }

  /** Whether a target is outlined on this slide. */
  get hasTargets(): boolean {
    return [...this.shapes.all.values()].some(
      (shape) => !shape.deleted && shape.kind === "outline" && this.classes.get(shape.class_id)?.is_target,
    );
  }

  private get area(): Area {
    return this.slideMap.visibleArea;
  }

  private get doubt(): string {
    if (this.paintsRegions && this.isMostlyUnpainted)
      return "Most of this view is not painted. All of that would count as none of your classes, in training and in the areas. Strokes teach the model without this.";
    if (this.slideMap.scale > COARSEST * this.slideMap.closeScale)
      return "At this magnification small things cannot be seen. Any that are not outlined would count as background.";
    return "";
  }

  private get isMostlyUnpainted(): boolean {
    const seen = intersection(this.area, areaOfBox(flipBox(this.slideMap.extent)));
    if (!seen) return false;
    let painted = 0;
    for (const { deleted, class_id, geometry } of this.shapes.all.values()) {
      const inView = !deleted && class_id !== null && isArea(geometry) && intersection(geometry, seen);
      if (inView) painted += sizeOf(inView);
    }
    return painted < FILLED_SHARE * sizeOf(seen);
  }
}
