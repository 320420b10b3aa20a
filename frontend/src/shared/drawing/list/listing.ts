/** What the list of a slide's shapes holds: the groups with their counts, and the rows in their order. */
import type { Shape } from "../../apiTypes";
import { capitalised } from "../../dom";
import { isArea, sizeOf } from "../../slide/clipping";
import type { Classes } from "../classes";
import { GROUPINGS, type Grouping } from "../hiding";
import type { Shapes } from "../shapes";
import { isMeasurement } from "../sizes";

export type Order = "class" | "changed" | "largest" | "smallest";

export interface Group {
  key: string;
  name: string;
  members: Shape[];
}

const APPROVAL_NAMES = { approved: "Approved", waiting: "Waiting for approval", returned: "Returned" };

/** Without the distances and measuring regions, which have a list of their own. */
export function annotationsOf(shapes: Shapes): Shape[] {
  return [...shapes.all.values()].filter((shape) => !shape.deleted && !isMeasurement(shape));
}

/** Classes come in the project's order, and other groups by name. */
export function groupsOf(shapes: Shape[], grouping: Grouping, classes: Classes): Group[] {
  const groups = new Map<string, Group>();
  for (const shape of shapes) {
    const key = GROUPINGS[grouping](shape);
    const group = groups.get(key) ?? { key, name: groupName(shape, grouping, classes), members: [] };
    group.members.push(shape);
    groups.set(key, group);
  }
  const place = ({ members }: Group) => {
    const index = classes.list.findIndex(({ id }) => id === members[0]?.class_id);
    return grouping === "class" && index >= 0 ? index : classes.list.length;
  };
  return [...groups.values()].sort((a, b) => place(a) - place(b) || a.name.localeCompare(b.name));
}

export function inOrder(shapes: Shape[], order: Order, classes: Classes): Shape[] {
  if (order === "class") return groupsOf(shapes, "class", classes).flatMap(({ members }) => members);
  const ranked = shapes.map((shape) => ({ shape, rank: rankOf(shape, order) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ shape }) => shape);
}

function rankOf({ geometry, sequence }: Shape, order: Order): number {
  // An edit that is not saved yet has no number, and is the latest.
  if (order === "changed") return -(sequence || Number.MAX_SAFE_INTEGER);
  if (!isArea(geometry)) return Number.MAX_SAFE_INTEGER;
  return order === "largest" ? -sizeOf(geometry) : sizeOf(geometry);
}

function groupName(shape: Shape, grouping: Grouping, classes: Classes): string {
  if (grouping === "author") return shape.author ?? "No author";
  if (grouping === "approval") return APPROVAL_NAMES[shape.approval];
  return shape.class_id === null ? capitalised(`${classes.describe(shape)}s`) : classes.describe(shape);
}
