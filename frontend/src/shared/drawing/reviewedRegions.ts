/** Marking regions as reviewed. What is marked already is not stored again. */
import { intersects } from "ol/extent";
import type { Shape } from "../apiTypes";
import { counted } from "../dom";
import type { Area, Geometry, SlideInfo } from "../geometry";
import { intersection, isArea, isCovered, rectangle, union } from "../slide/clipping";
import { boxOf, liesIn, linesOf } from "../slide/frame";
import { takesClass } from "./classes";
import type { EditReports } from "./editReports";
import type { Messages } from "./messages";
import { isUnapproved } from "./ownership";
import type { Selection } from "./selection";
import type { Shapes } from "./shapes";

/** A view that is opened again from its address lies within this of where it was. */
const REACH_PX = 1;

export class ReviewedRegions {
  /** Turns all shapes on. True if she had turned them off. */
  showShapes: () => boolean = () => false;
  private readonly slideArea: Area;

  constructor(
    slide: Pick<SlideInfo, "width" | "height">,
    private readonly shapes: Shapes,
    private readonly selection: Selection,
    private readonly reports: EditReports,
    private readonly messages: Messages,
  ) {
    this.slideArea = rectangle([0, 0], [slide.width, slide.height]);
  }

  covers(area: Area): boolean {
    return coveredBy(intersection(area, this.slideArea), this.regions);
  }

  /** With `adding`, the area joins the selected region, if one is selected. */
  mark(drawn: Area, adding = false): void {
    const area = intersection(drawn, this.slideArea);
    const stored = this.regions.filter(({ id }) => !this.shapes.isWaiting(id));
    if (!area) this.messages.toast("No part of the slide is in there, so nothing was marked.");
    else if (coveredBy(area, stored))
      this.messages.toast("This is already marked as fully annotated. Nothing was added.");
    else if (this.covers(area)) this.messages.toast("You have already marked this. It is waiting to be saved …");
    else if (!this.refusesUnapprovedIn(area) && !this.showsHiddenIn(area, () => this.mark(drawn, adding)))
      this.store(area, adding ? this.selection.shape : undefined);
  }

  /** Approved around shapes that are not, the region would make background of them. */
  private refusesUnapprovedIn(area: Area): boolean {
    const inside = this.shapes.isTrainee ? 0 : this.shapesIn(area, isUnapproved).length;
    if (!inside) return false;
    const holds = `it holds ${counted(inside, "unapproved shape")} of a trainee`;
    this.messages.advise(`This was not marked, because ${holds}. Approve or delete what he drew there first.`);
    return true;
  }

  /** She cannot vouch for shapes that she does not see. If there are any, they are shown, and she is asked again. */
  private showsHiddenIn(area: Area, markIt: () => void): boolean {
    const { hiding } = this.selection;
    const wereOff = this.showShapes();
    const hidden = this.shapesIn(area, (shape) => wereOff || hiding.hides(shape));
    if (!hidden.length) return false;
    hiding.reveal(hidden);
    const text = `Nothing was marked yet. Check the ${counted(hidden.length, "shape")} that you had hidden in there.`;
    this.messages.advise(text, { "Mark it now": markIt });
    return true;
  }

  private shapesIn(area: Area, isWanted: (shape: Shape) => boolean): Shape[] {
    const box = boxOf(area);
    const classed = [...this.shapes.all.values()].filter((shape) => !shape.deleted && takesClass(shape));
    const near = classed.filter((shape) => isWanted(shape) && intersects(box, boxOf(shape.geometry)));
    return near.filter(({ geometry }) => overlaps(area, geometry));
  }

  /** Without those that another person has handed in, which may never be approved. */
  private get regions(): Shape[] {
    const all = [...this.shapes.all.values()].filter(({ kind, deleted }) => kind === "reviewed" && !deleted);
    return all.filter((region) => !isUnapproved(region) || this.shapes.isAuthor(region));
  }

  private store(area: Area, extended: Shape | undefined): void {
    if (extended?.kind === "reviewed" && isArea(extended.geometry) && !this.shapes.whyLocked(extended.id)) {
      this.shapes.update(extended, { geometry: union(extended.geometry, area) ?? area });
      this.reports.follow(extended.id, "The fully annotated region");
      return;
    }
    // It has no plane, because what counts as background is learnt from all planes at once.
    const id = this.shapes.create({ kind: "reviewed", class_id: null, geometry: area });
    this.selection.follow(id);
    this.reports.follow(id, "The fully annotated region");
  }
}

function overlaps(area: Area, geometry: Geometry): boolean {
  if (isArea(geometry)) return intersection(area, geometry) !== null;
  return linesOf(geometry).some((line) => line.some((vertex) => liesIn(area, vertex)));
}

function coveredBy(area: Area | null, regions: Shape[]): boolean {
  const marked = regions.map(({ geometry }) => geometry).filter(isArea);
  return area !== null && isCovered(area, marked, REACH_PX);
}
