/** What accepting the live preview in a region stores. */
import { buffer, containsExtent, getCenter, intersects } from "ol/extent";
import { v4 as randomId } from "uuid";
import type { DraftShape, Shape } from "../../shared/apiTypes";
import { counted } from "../../shared/dom";
import type { Classes } from "../../shared/drawing/classes";
import { isOutline, type Joining, type Outline } from "../../shared/drawing/joining";
import { isMarkOf } from "../../shared/drawing/objectMarks";
import { type Join, newState, type Shapes, stateOf } from "../../shared/drawing/shapes";
import { isMeasurement } from "../../shared/drawing/sizes";
import type { Area, Box, ShownView, SlideInfo } from "../../shared/geometry";
import * as clipping from "../../shared/slide/clipping";
import { showsPlane } from "../../shared/slide/focus";
import { boxOf, liesIn } from "../../shared/slide/frame";
import type { ShownDraft } from "./draftFeed";

/** Each shape is a request of its own, and more than this could not have been checked by eye. */
export const MOST_SHAPES = 500;
/** What is left of a cut shape is dropped if it is thinner than this, in screen pixels. */
const SLIVER_PX = 2;
/** The draft reaches up to this far beyond an exact outline, in pixels of the screen or, if they are larger, the slide. */
const RIM_PX = 12;

/** Parts of the draft and outlines of hers that become one shape. */
interface Group {
  classId: number;
  parts: Area[];
  partners: Set<Outline>;
}

interface Workplace {
  shapes: Shapes;
  classes: Classes;
  joining: Pick<Joining, "marksObjects" | "mayJoin">;
  shapeLayer: { near(area: Area): Shape[] };
}

export class Acceptance {
  constructor(
    private readonly place: Workplace,
    private readonly slide: Pick<SlideInfo, "width" | "height">,
  ) {}

  /** Stores the draft's shapes in the region as one step, and returns the message for her. `seen` is on her screen. */
  accept(draft: ShownDraft, wanted: Area, seen: Area): string {
    const { shapes, classes } = this.place;
    const drafted = clipping.intersection(seen, clipping.areaOfBox(draft.bounds));
    const region = drafted && clipping.intersection(wanted, drafted);
    const box = region && boxOf(region);
    const isOffered = ({ class_id, geometry }: DraftShape) =>
      box && classes.get(class_id) && intersects(boxOf(geometry), box);
    const offered = draft.shapes.filter(isOffered);
    if (!region || !offered.length) return "The preview shows nothing there, so nothing was stored.";
    const groups = this.keepsWhole(draft)
      ? this.objects(offered, draft, region, seen)
      : this.areas(offered, draft, region);
    if (!groups.length)
      return "All that the preview shows there is annotated already, or cut by the edge. Nothing was stored.";
    if (groups.length > MOST_SHAPES) {
      const count = counted(groups.length, "shape");
      return `That would be ${count}, and at most ${MOST_SHAPES} can be accepted at once. Choose a smaller region.`;
    }
    shapes.join(groups.map((group) => joinOf(group, draft)));
    return this.describe(groups);
  }

  /** Whether its shapes are objects, which are taken whole or not at all. */
  keepsWhole(draft: ShownDraft): boolean {
    return draft.objects || this.place.joining.marksObjects;
  }

  /** Whether the object has a mark on any plane, or lies in a fully annotated region. */
  isSettled(object: Area): boolean {
    const centre = getCenter(boxOf(object));
    const settles = (shape: Shape) =>
      shape.kind === "reviewed" ? liesIn(shape.geometry as Area, centre) : isMarkOf(shape, object);
    return this.place.shapeLayer.near(object).some(settles);
  }

  annotationsNear(area: Area, { plane }: ShownView): Shape[] {
    return this.place.shapeLayer.near(area).filter((shape) => !isMeasurement(shape) && showsPlane(plane, shape.plane));
  }

  private objects(offered: DraftShape[], draft: ShownDraft, region: Area, seen: Area): Group[] {
    const uncut = this.uncutArea(draft);
    const open = offered.filter(({ geometry }) => {
      const box = boxOf(geometry);
      const isWhole = containsExtent(uncut, box) && !clipping.difference(geometry, seen);
      return isWhole && liesIn(region, getCenter(box)) && !this.isSettled(geometry);
    });
    return open.map(({ class_id, geometry }) => ({ classId: class_id, parts: [geometry], partners: new Set() }));
  }

  /** A cell at the edge of the draft may go on beyond it, unless the slide ends there too. */
  private uncutArea({ bounds, view }: ShownDraft): Box {
    const [x0, y0, x1, y1] = buffer(bounds, -Math.max(1, view.scale)) as Box;
    const { width, height } = this.slide;
    return [
      bounds[0] > 0 ? x0 : -Infinity,
      bounds[1] > 0 ? y0 : -Infinity,
      bounds[2] < width ? x1 : Infinity,
      bounds[3] < height ? y1 : Infinity,
    ];
  }

  private areas(offered: DraftShape[], draft: ShownDraft, region: Area): Group[] {
    let groups: Group[] = [];
    for (const shape of offered) {
      for (const group of this.openPartsOf(shape, region, draft)) {
        const linked = groups.filter(({ partners }) => [...group.partners].some((partner) => partners.has(partner)));
        for (const other of linked) {
          group.parts.push(...other.parts);
          for (const partner of other.partners) group.partners.add(partner);
        }
        groups = [...groups.filter((other) => !linked.includes(other)), group];
      }
    }
    return groups;
  }

  /** The parts of a draft shape that nobody has annotated, each with her own outlines that it overlaps. */
  private openPartsOf({ class_id, geometry }: DraftShape, frame: Area, { view }: ShownDraft): Group[] {
    const inside = clipping.intersection(geometry, frame);
    if (!inside) return [];
    const { shapes, joining } = this.place;
    const near = this.annotationsNear(inside, view);
    const alike = near.filter((shape) => shape.class_id === class_id && shape.plane === view.plane && !shape.tied);
    const joinable = alike.filter(isOutline).filter((shape) => shapes.isOwn(shape) && joining.mayJoin(shape));
    const settled = near.filter((shape) => !joinable.includes(shape as Outline));
    const rejectedPoints = settled.filter(({ kind, class_id }) => kind === "point" && class_id === null);
    const overlapped = areasOf(alike).filter((area) => clipping.sharedSize(area, inside) > 0);
    const groups: Group[] = [];
    for (const part of clipping.partsOf(clipping.without(inside, areasOf(settled)))) {
      const partners = joinable.filter((shape) => clipping.sharedSize(shape.geometry, part) > 0);
      const added = clipping.without(part, areasOf(partners));
      if (!added || rejectedPoints.some((point) => isMarkOf(point, part))) continue;
      if (isSliver(added, geometry, view.scale) || isRim(added, overlapped, view.scale)) continue;
      groups.push({ classId: class_id, parts: [part], partners: new Set(partners) });
    }
    return groups;
  }

  private describe(groups: Group[]): string {
    const counts = new Map<number, number>();
    for (const { classId } of groups) counts.set(classId, (counts.get(classId) ?? 0) + 1);
    const byClass = [...counts].map(([id, count]) => `${count} ${this.place.classes.nameOf(id)}`);
    const joined = groups.filter(({ partners }) => partners.size).length;
    const joins = joined ? `, ${joined} of them joined to your outlines` : "";
    return `Accepted ${counted(groups.length, "shape")} (${byClass.join(", ")})${joins}. One undo takes that back.`;
  }
}

function isSliver(added: Area, whole: Area, scale: number): boolean {
  return clipping.sizeOf(added) < clipping.sizeOf(whole) && clipping.isThinnerThan(added, SLIVER_PX * scale);
}

/** The draft is coarser than a hand, so it has a rim around each outline. That must neither blur nor ring them. */
function isRim(added: Area, outlines: Area[], scale: number): boolean {
  const surroundings = clipping.grown(outlines, RIM_PX * Math.max(1, scale));
  if (!surroundings) return false;
  const beyond = clipping.difference(added, surroundings);
  return !beyond || clipping.isThinnerThan(beyond, SLIVER_PX * scale);
}

function areasOf(shapes: Shape[]): Area[] {
  return shapes.map(({ geometry }) => geometry).filter(clipping.isArea);
}

/** A shape's origin never changes. So her outlines go into one that is marked as made with the preview's help. */
function joinOf({ classId, parts, partners }: Group, { view }: ShownDraft): Join {
  const geometry = clipping.unionOf([...parts, ...areasOf([...partners])]) as Area;
  const keeper = [...partners].find(({ origin }) => origin === "preview");
  const absorbed = [...partners].filter((partner) => partner !== keeper);
  if (keeper) return { id: keeper.id, state: { ...stateOf(keeper), geometry }, absorbed };
  const state = newState({ kind: "outline", class_id: classId, plane: view.plane, geometry, origin: "preview" });
  return { id: randomId(), state, absorbed };
}
