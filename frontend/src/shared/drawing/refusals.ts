/** Edits that the server has refused. Those that leave nothing to choose are dropped with a message. */
import type { ApiError } from "../api";
import type { Shape, ShapeConflict, ShapeEdit } from "../apiTypes";
import type { Outbox } from "../outbox";
import type { Classes } from "./classes";
import { Conflict } from "./conflict";
import type { Messages } from "./messages";
import { type Shapes, stateOf } from "./shapes";

export interface Refusal {
  url: string;
  message: string;
  slideId: number | null;
  /** Where it is about a shape of this page. */
  mine?: Shape;
  conflict?: Conflict;
}

export class Refusals {
  /** Replacing edits changes the outbox, which calls `update` in the middle of it. */
  private replacing = false;

  constructor(
    private readonly outbox: Outbox,
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly messages: Messages,
  ) {}

  /** The one that she is asked about. */
  get first(): Refusal | undefined {
    const [refused] = this.outbox.refused;
    return refused && !this.replacing ? this.refusalOf(...refused) : undefined;
  }

  /** Call this whenever the outbox or the stored shapes have changed. */
  update(): void {
    if (this.replacing) return;
    for (const [url, error] of [...this.outbox.refused]) {
      const current = this.shapes.idOf(url) ? currentIn(error) : undefined;
      if (current && current.version > (this.shapes.stored(current.id)?.version ?? 0)) this.shapes.receive([current]);
      const refusal = this.refusalOf(url, error);
      if (refusal.mine && this.shapes.whyLocked(refusal.mine.id)) this.dropLocked(refusal, refusal.mine);
      else if (refusal.conflict) this.resolveIfPlain(refusal, refusal.conflict);
    }
  }

  keep(conflict: Conflict, which: "mine" | "theirs" | "both"): void {
    this.replace(() => this.shapes.replaceRefused(conflict.mine.id, conflict.changesToKeep(which)));
  }

  retry({ mine }: Refusal): void {
    if (mine) this.replace(() => this.shapes.replaceRefused(mine.id, [[mine.id, stateOf(mine)]]));
  }

  discard({ url, mine }: Refusal): void {
    this.replace(() => (mine ? this.shapes.replaceRefused(mine.id) : this.outbox.discard(url)));
  }

  private replace(action: () => void): void {
    this.replacing = true;
    try {
      action();
    } finally {
      this.replacing = false;
    }
    this.outbox.onChange();
  }

  private refusalOf(url: string, error: ApiError): Refusal {
    const mine = this.shapes.all.get(this.shapes.idOf(url) ?? "");
    const theirs = this.shapes.stored(currentIn(error)?.id ?? "");
    const edits = this.outbox.waitingFor(url);
    const opinion = edits.map(({ body }) => (body as ShapeEdit).opinion).findLast(Boolean);
    const conflict = mine && theirs && new Conflict(mine, theirs, this.classes, opinion);
    return { url, message: error.message, slideId: edits[0]?.slideId ?? null, mine, conflict };
  }

  private resolveIfPlain(refusal: Refusal, conflict: Conflict): void {
    const { mine, theirs, editor } = conflict;
    const editedSince = this.outbox.waitingFor(refusal.url).length > 1;
    if (!conflict.isRepeat) {
      if (conflict.differences.length) return;
      // Her label counts as one more voice, even though the shape already has that class.
      if (conflict.opinion && !mine.deleted) this.keep(conflict, "mine");
      else this.drop(refusal, `${editor} made the same change. It is stored once.`);
    } else if (mine.deleted) {
      this.discard(refusal);
    } else if (theirs.deleted || (editedSince && mine.kind === "reviewed")) {
      this.retry(refusal);
    } else if (mine.kind === "reviewed") {
      this.drop(refusal, `${editor} had already marked this as fully annotated. Nothing was added.`);
    } else if (!conflict.differences.length || (conflict.theirsSaysAsMuch && !editedSince)) {
      const stored = this.classes.describeStored(theirs);
      this.drop(refusal, `${editor} had already settled this finding (${stored}). It is stored once.`);
    }
  }

  /** The shape was approved before a trainee's edit of it arrived. He may still hand in what he has drawn. */
  private dropLocked(refusal: Refusal, mine: Shape): void {
    const why = this.shapes.whyLocked(mine.id);
    this.discard(refusal);
    const handIn = { "Hand mine in as a new shape": () => void this.shapes.create(stateOf(mine)) };
    this.messages.advise(`Your last change was not saved. ${why}`, mine.deleted ? {} : handIn);
  }

  private drop(refusal: Refusal, message: string): void {
    this.discard(refusal);
    this.messages.toast(message);
  }
}

function currentIn(error: ApiError): Shape | undefined {
  return error.status === 409 ? (error.body as ShapeConflict | null)?.current : undefined;
}
