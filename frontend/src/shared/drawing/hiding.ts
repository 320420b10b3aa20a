/** The groups of shapes that she has hidden on this slide. Whatever she draws, changes or selects is shown again. */
import type { Shape } from "../apiTypes";
import type { Shapes } from "./shapes";
import { isMeasurement } from "./sizes";

/** The ways to group shapes. Each gives the name of a shape's group, which is unique among all three. */
export const GROUPINGS = {
  class: ({ kind, class_id }: Shape) => (kind === "reviewed" ? "regions" : `class ${class_id}`),
  author: ({ author_id }: Shape) => `author ${author_id}`,
  approval: ({ approval }: Shape) => approval as string,
};
export type Grouping = keyof typeof GROUPINGS;
const GROUPS_OF = Object.values(GROUPINGS);

export class Hiding {
  /** Called when a group is shown again without her asking. */
  onReveal: () => void = () => {};
  private readonly hidden = new Set<string>();
  private readonly listeners: (() => void)[] = [];

  constructor(shapes: Shapes) {
    shapes.onEdit((ids) => this.reveal(ids.flatMap((id) => shapes.all.get(id) ?? [])));
  }

  get isActive(): boolean {
    return this.hidden.size > 0;
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  hidesGroup(group: string): boolean {
    return this.hidden.has(group);
  }

  /** Distances and measuring regions are in no group. */
  hides(shape: Shape): boolean {
    return this.isActive && !isMeasurement(shape) && GROUPS_OF.some((groupOf) => this.hidden.has(groupOf(shape)));
  }

  setHidden(groups: string[], hidden: boolean): void {
    for (const group of groups) {
      if (hidden) this.hidden.add(group);
      else this.hidden.delete(group);
    }
    for (const listener of this.listeners) listener();
  }

  showAll(): void {
    if (this.isActive) this.setHidden([...this.hidden], false);
  }

  /** Shows the groups that hide any of these shapes. */
  reveal(shapes: Shape[]): void {
    const hidden = shapes.filter((shape) => this.hides(shape));
    if (!hidden.length) return;
    const groups = hidden.flatMap((shape) => GROUPS_OF.map((groupOf) => groupOf(shape)));
    this.setHidden(groups, false);
    this.onReveal();
  }
}
