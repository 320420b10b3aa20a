/** An edit that met somebody else's: what differs between the two, and what each choice stores. */
import { v4 as randomId } from "uuid";
import type { EditContext, Shape } from "../apiTypes";
import type { Geometry } from "../geometry";
import { isArea, isCovered, sizeOf } from "../slide/clipping";
import type { Classes } from "./classes";
import { type Change, stateOf } from "./shapes";

/** The server rounds coordinates, so that even an untouched outline comes back a little different. */
const SAME_PLACE_PX = 0.05;

export class Conflict {
  /** `theirs` is a later version of the same shape, or another shape that settles the same finding or region. */
  constructor(
    readonly mine: Shape,
    readonly theirs: Shape,
    private readonly classes: Classes,
    /** Set where her edits gave or undid a label. */
    readonly opinion?: EditContext["opinion"],
  ) {}

  get isRepeat(): boolean {
    return this.mine.id !== this.theirs.id;
  }

  get editor(): string {
    if (this.theirs.editor === this.mine.editor) return "In another tab, you";
    return this.theirs.editor ?? "An import";
  }

  get headline(): string {
    const { theirs } = this;
    if (this.isRepeat) return `${this.editor} settled this finding before your answer arrived.`;
    const verb = theirs.deleted ? "deleted" : "changed";
    return `${this.editor} ${verb} this ${this.classes.describe(theirs)} while you were editing it.`;
  }

  /** A sentence for each thing that differs. */
  get differences(): string[] {
    const { mine, theirs, classes } = this;
    if (mine.deleted && theirs.deleted) return [];
    if (mine.deleted) return ["You deleted it, and they kept it."];
    if (theirs.deleted) return ["You kept it, and they deleted it."];
    const sentences = [];
    if (mine.class_id !== theirs.class_id) {
      sentences.push(`The class differs: yours is ${classes.describe(mine)}, theirs is ${classes.describe(theirs)}.`);
    }
    if (!isInSamePlace(mine.geometry, theirs.geometry)) sentences.push(placeDifference(mine.geometry, theirs.geometry));
    if (mine.name !== theirs.name) {
      sentences.push(`The name differs: yours is "${mine.name}", theirs is "${theirs.name}".`);
    }
    if (mine.plane !== theirs.plane) sentences.push(`Yours is on ${planeOf(mine)}, theirs on ${planeOf(theirs)}.`);
    return sentences;
  }

  /** Whether their answer about a finding says all that hers does: "serum" also says "no target". */
  get theirsSaysAsMuch(): boolean {
    const { mine, theirs, classes } = this;
    const theirsIsTarget = classes.get(theirs.class_id)?.is_target ?? false;
    if (mine.class_id === null) return !theirsIsTarget;
    if (classes.get(mine.class_id)?.provisional) return theirsIsTarget;
    return mine.class_id === theirs.class_id;
  }

  /** Two shapes in one place would count one object twice. */
  get canKeepBoth(): boolean {
    const { mine, theirs } = this;
    const areApart = !isInSamePlace(mine.geometry, theirs.geometry) || mine.plane !== theirs.plane;
    return areApart && !this.isRepeat && !mine.deleted && !theirs.deleted;
  }

  /** Each change is based on the version that was shown, so that a still later one is a conflict again. */
  changesToKeep(which: "mine" | "theirs" | "both"): Change[] {
    const { mine, theirs } = this;
    if (which === "theirs") return [];
    const knowingTheirs = { known_sequence: theirs.sequence };
    if (which === "both") return [[randomId(), stateOf(mine), knowingTheirs]];
    const onTheirs = { base_version: theirs.version };
    // Only a shape that began as a rejected finding can be without a class.
    if (this.isRepeat && mine.class_id === null && theirs.origin !== "rejected") {
      return [
        [theirs.id, { ...stateOf(theirs), deleted: true }, onTheirs],
        [randomId(), stateOf(mine), knowingTheirs],
      ];
    }
    const { origin, model_version } = theirs;
    return [[theirs.id, { ...stateOf(mine), origin, model_version }, { ...onTheirs, opinion: this.opinion }]];
  }
}

export function isInSamePlace(one: Geometry, other: Geometry): boolean {
  if (!isArea(one) || !isArea(other)) return JSON.stringify(one.coordinates) === JSON.stringify(other.coordinates);
  return isCovered(one, [other], SAME_PLACE_PX) && isCovered(other, [one], SAME_PLACE_PX);
}

function placeDifference(mine: Geometry, theirs: Geometry): string {
  if (!isArea(mine) || !isArea(theirs)) return "The position differs.";
  const percent = Math.round(100 * (sizeOf(mine) / sizeOf(theirs) - 1));
  if (!percent) return "The outline differs, but hardly in size.";
  return `The outline differs: yours is ${Math.abs(percent)}% ${percent > 0 ? "larger" : "smaller"}.`;
}

function planeOf({ plane }: Shape): string {
  return plane === null ? "all planes" : `plane ${plane + 1}`;
}
