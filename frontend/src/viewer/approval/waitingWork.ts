/** What waits for a reviewer on this slide, in the order in which she is asked about it. */
import type { Label, Shape } from "../../shared/apiTypes";
import { counted } from "../../shared/dom";
import { isUnapproved } from "../../shared/drawing/ownership";
import type { Shapes } from "../../shared/drawing/shapes";
import type { OwnLabel } from "../ownLabel";

export type Work = Shape | Label;

export function isShape(work: Work): work is Shape {
  return "geometry" in work;
}

export function isLabel(work: Work): work is Label {
  return !isShape(work);
}

/** Such as "3 shapes, 1 fully annotated region and the label positive". */
export function describeWork(work: Work[]): string {
  const shapes = work.filter(isShape);
  const regions = shapes.filter(({ kind }) => kind === "reviewed").length;
  const parts = work.filter(isLabel).map(({ answer }) => `the label ${answer}`);
  if (regions) parts.unshift(counted(regions, "fully annotated region"));
  if (shapes.length > regions) parts.unshift(counted(shapes.length - regions, "shape"));
  return new Intl.ListFormat("en-GB").format(parts);
}

export class WaitingWork {
  /** Kept up to date change by change, because the slide may have very many other shapes. */
  private readonly waitingShapes = new Map<string, Shape>();

  constructor(
    private readonly shapes: Shapes,
    private readonly ownLabel: Pick<OwnLabel, "labels">,
  ) {
    shapes.onChange((ids) => {
      for (const id of ids) {
        const shape = shapes.all.get(id);
        if (shape?.approval === "waiting" && !shape.deleted) this.waitingShapes.set(id, shape);
        else this.waitingShapes.delete(id);
      }
    });
  }

  get count(): number {
    return this.waitingShapes.size + this.labels.length;
  }

  /** A fully annotated region can be approved only after the shapes in it, and the label sums all of them up. */
  get all(): Work[] {
    const shapes = [...this.waitingShapes.values()];
    const regions = shapes.filter(({ kind }) => kind === "reviewed");
    return [...shapes.filter(({ kind }) => kind !== "reviewed"), ...regions, ...this.labels];
  }

  /** Undefined once it is approved or deleted. She may still decide about a shape that has been returned. */
  get(id: Work["id"]): Work | undefined {
    if (typeof id === "number") return this.labels.find((label) => label.id === id);
    const shape = this.shapes.all.get(id);
    return shape && !shape.deleted && isUnapproved(shape) ? shape : undefined;
  }

  private get labels(): Label[] {
    return this.ownLabel.labels.filter(({ approval }) => approval === "waiting");
  }
}
