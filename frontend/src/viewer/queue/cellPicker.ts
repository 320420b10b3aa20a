/** Correcting single cells in the queue's square: which proposal is picked, and what an answer about it stores. */
import type { ReviewItem } from "../../shared/apiTypes";
import type { Shapes } from "../../shared/drawing/shapes";
import type { XY } from "../../shared/geometry";
import { flip, toMap } from "../../shared/slide/frame";

export type Proposal = ReviewItem["proposals"][number];

const keyOf = ({ geometry }: Proposal) => JSON.stringify(geometry);

export class CellPicker {
  onChange: () => void = () => {};
  /** Once she has picked a cell, X is about single cells, so that a second X cannot reject the whole square. */
  used = false;
  private item: ReviewItem | null = null;
  private pickedKey = "";
  /** Where stepping goes on, among the open proposals. */
  private position = -1;
  /** The shapes that she has made of proposals. The server may not know of them yet. */
  private readonly shapeIds = new Map<string, string>();

  constructor(private readonly shapes: Shapes) {}

  get active(): boolean {
    return this.item !== null;
  }

  /** The proposals that she has not corrected. */
  get open(): Proposal[] {
    return (this.item?.proposals ?? []).filter((proposal) => {
      const shape = this.shapes.all.get(this.shapeIds.get(keyOf(proposal)) ?? "");
      return !shape || shape.deleted;
    });
  }

  get picked(): Proposal | null {
    return this.open.find((proposal) => keyOf(proposal) === this.pickedKey) ?? null;
  }

  show(question: ReviewItem | null): void {
    const item = question?.kind === "cells" ? question : null;
    if (item?.id !== this.item?.id) {
      this.pickedKey = "";
      this.position = -1;
      this.used = false;
      this.shapeIds.clear();
    }
    this.item = item;
  }

  /** Picks the proposal nearest to the point, if one is within reach. */
  pickAt(at: XY, reach: number): void {
    const distances = this.open.map((proposal) => distanceTo(proposal, at));
    const nearest = Math.min(...distances);
    this.pick(nearest <= reach ? distances.indexOf(nearest) : -1);
  }

  step(direction: 1 | -1): void {
    const { length } = this.open;
    if (!length) return;
    // After a correction, the next proposal has moved up to her position.
    const staysPut = !this.picked && direction > 0 && this.position >= 0;
    const from = this.position < 0 && direction < 0 ? 0 : this.position;
    this.pick((from + (staysPut ? 0 : direction) + length) % length);
  }

  release(): void {
    if (this.pickedKey) this.pick(-1);
  }

  /** Stores the picked proposal as a shape of this class, or with null as no cell. */
  decide(classId: number | null): void {
    const { picked, item } = this;
    if (!picked || !item) return;
    this.pickedKey = "";
    const shapeId = this.shapes.create({
      kind: picked.geometry.type === "Point" ? "point" : "outline",
      class_id: classId,
      geometry: picked.geometry,
      origin: classId === null ? "rejected" : "accepted",
      model_version: item.version,
    });
    this.shapeIds.set(keyOf(picked), shapeId);
    this.onChange();
  }

  private pick(index: number): void {
    const proposal = this.open[index];
    this.pickedKey = proposal ? keyOf(proposal) : "";
    this.position = index;
    if (proposal) this.used = true;
    this.onChange();
  }
}

function distanceTo({ geometry }: Proposal, at: XY): number {
  const shape = toMap(geometry);
  const [x, y] = flip(at);
  if (shape.intersectsCoordinate([x, y])) return 0;
  const [nearX = 0, nearY = 0] = shape.getClosestPoint([x, y]);
  return Math.hypot(nearX - x, nearY - y);
}
