/**
 * After a correction, a draft that starts from a version stands in for that version's overlay, so that she sees what
 * the correction has changed. Until then, and whenever she turns to the version again, all of that is shown.
 */
import { containsExtent } from "ol/extent";
import RBush from "ol/structs/RBush";
import type { DraftShape } from "../../shared/apiTypes";
import type { Classes } from "../../shared/drawing/classes";
import type { Box } from "../../shared/geometry";
import { boxOf, flipBox, toMap } from "../../shared/slide/frame";
import type { Mark } from "../markTable";
import type { ShownDraft } from "./draftFeed";

export class StandIn {
  private isCorrecting = false;
  private draft: ShownDraft | null = null;
  private index = new RBush<DraftShape>();

  constructor(private readonly classes: Classes) {}

  /** Where the draft takes the overlay's place. */
  get bounds(): Box | null {
    return this.isCorrecting && this.draft?.based_on ? this.draft.bounds : null;
  }

  corrected(): void {
    this.isCorrecting = true;
  }

  /** Until the next correction. */
  giveWay(): void {
    this.isCorrecting = false;
  }

  show(draft: ShownDraft | null): void {
    if (draft === this.draft) return;
    this.draft = draft;
    this.index = new RBush();
    const shapes = draft?.shapes ?? [];
    this.index.load(
      shapes.map(({ geometry }) => boxOf(geometry)),
      shapes,
    );
  }

  /** Whether the draft no longer shows what the version has found there. */
  drops({ box, classId, faint }: Mark): boolean {
    const { bounds } = this;
    if (!bounds || faint || !containsExtent(bounds, box)) return false;
    // The draft may know a target by its provisional class alone.
    const isTarget = (id: number) => this.classes.get(id)?.is_target;
    const agrees = ({ class_id }: DraftShape) => class_id === classId || (isTarget(class_id) && isTarget(classId));
    const near = this.index.getInExtent(box).filter(agrees);
    return !near.some(({ geometry }) => toMap(geometry).intersectsExtent(flipBox(box)));
  }
}
