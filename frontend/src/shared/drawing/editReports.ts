/** Says what became of an edit: that it waits, and then what the server has stored, which may not be what was sent. */
import type { Shape, ShapeEdit } from "../apiTypes";
import { counted } from "../dom";
import type { Edit } from "../outbox";
import type { Classes } from "./classes";
import type { Messages } from "./messages";
import type { Join, Shapes } from "./shapes";

const LABELLED_SINCE = "That step stays, because a colleague has labelled the shape since.";

/** A change of several shapes, which gets one message when the server has answered about all of them. */
interface JointChange {
  unanswered: Set<string>;
  describe(): string;
}

export class EditReports {
  /** The shape that the last message was about. An earlier one gets a message only if it came out otherwise. */
  private followed: string | null = null;
  private joint: JointChange | null = null;
  private readonly outvoted = new Map<string, number | null>();

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly messages: Messages,
  ) {
    shapes.onEdit((ids) => {
      if (ids.some((id) => this.joint?.unanswered.has(id))) this.joint = null;
    });
  }

  /** Call this after an edit that deserves a message. `what` names the edit, such as "The deletion". */
  follow(id: string, what: string): void {
    this.followed = id;
    this.messages.toast(`${what} is waiting to be saved …`);
  }

  /** As `follow`, for several shapes. `locked` counts those that she was not allowed to change. */
  followAll(ids: string[], what: string, locked: number): void {
    const leftAlone = locked ? ` Left alone as approved or somebody else's: ${counted(locked, "shape")}.` : "";
    this.joint = { unanswered: new Set(ids), describe: () => this.describeAll(ids) + leftAlone };
    this.messages.toast(`${what} is waiting to be saved for ${counted(ids.length, "shape")} …${leftAlone}`);
  }

  followMerger({ id, absorbed }: Join): void {
    const unanswered = new Set([id, ...absorbed.map((shape) => shape.id)]);
    const text = `Merged ${unanswered.size.toLocaleString("en")} outlines into one. Undo parts them again.`;
    this.joint = { unanswered, describe: () => text };
    this.messages.toast("The merged outline is waiting to be saved …");
  }

  /** The class that she gave the shape in vain, while the page has been open. */
  outvotedLabel(id: string): string | undefined {
    const classId = this.outvoted.get(id);
    const standsAlone = classId !== undefined && classId !== this.shapes.all.get(id)?.class_id;
    return standsAlone ? this.classes.nameOf(classId) : undefined;
  }

  /** Takes in the server's answer to any edit of the outbox. */
  saved({ url, body }: Edit, answer: unknown): void {
    if (!this.shapes.idOf(url)) return;
    const sent = body as ShapeEdit;
    const stored = answer as Shape;
    const lost = !stored.deleted && sent.opinion !== "undone" && sent.class_id !== stored.class_id;
    if (lost) this.outvoted.set(stored.id, sent.class_id);
    else if (sent.opinion) this.outvoted.delete(stored.id);
    this.shapes.receive([stored]);
    if (this.joint?.unanswered.has(stored.id)) {
      if (!this.shapes.isWaiting(stored.id)) this.joint.unanswered.delete(stored.id);
      if (!this.joint.unanswered.size) this.messages.toast(this.joint.describe());
      return;
    }
    if (this.shapes.isWaiting(stored.id) && !lost) return;
    const isFollowed = this.followed === stored.id;
    if (isFollowed) this.followed = null;
    // The answer to a request that was sent before may be older than what this tab knows.
    const now = this.shapes.stored(stored.id) ?? stored;
    if (lost) this.messages.toast(this.describeOutvoted(sent, now));
    else if (sent.deleted && !stored.deleted) this.messages.toast(LABELLED_SINCE);
    else if (isFollowed) this.messages.toast(this.describe(now));
  }

  private describeOutvoted(sent: ShapeEdit, stored: Shape): string {
    const outcome = `${stored.tied ? "is" : "stays"} ${this.classes.describeStored(stored)}`;
    return `Your label ${this.classes.describe(sent)} is counted, but others outvote it. The shape ${outcome}.`;
  }

  private describeAll(ids: string[]): string {
    const counts = new Map<string, number>();
    for (const shape of ids.flatMap((id) => this.shapes.stored(id) ?? [])) {
      const state = shape.deleted ? "deleted" : `now ${this.classes.describeStored(shape)}`;
      const outcome = !shape.deleted && this.outvotedLabel(shape.id) ? "unchanged, because others outvote you" : state;
      counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
    }
    const parts = [...counts].map(
      ([state, count]) => `${counted(count, "shape")} ${count > 1 ? "are" : "is"} ${state}`,
    );
    return `${parts.join("; ")}. One undo takes that back.`;
  }

  private describe(stored: Shape): string {
    if (stored.deleted) return `Deleted one ${this.classes.describe(stored)}. Undo brings it back.`;
    if (stored.kind === "reviewed" && stored.approval === "waiting")
      return "Marked as fully annotated. That counts once it has been approved.";
    if (stored.kind === "reviewed")
      return "Marked as fully annotated: whatever is not outlined in there counts as background.";
    return `The shape is now ${this.classes.describeStored(stored)}.`;
  }
}
