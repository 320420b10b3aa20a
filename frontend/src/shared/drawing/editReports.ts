/** Says what became of an edit: that it waits, and then what the server has stored, which may not be what was sent. */
import type { Shape, ShapeEdit } from "../apiTypes";
import type { Edit } from "../outbox";
import type { Classes } from "./classes";
import type { Messages } from "./messages";
import type { Shapes } from "./shapes";

const LABELLED_SINCE = "That step stays, because a colleague has labelled the shape since.";

export class EditReports {
  /** The shape that the last message was about. An earlier one gets a message only if it came out otherwise. */
  private followed: string | null = null;
  private readonly outvoted = new Map<string, number | null>();

  constructor(
    private readonly shapes: Shapes,
    private readonly classes: Classes,
    private readonly messages: Messages,
  ) {}

  /** Call this after an edit that deserves a message. `what` names the edit, such as "The deletion". */
  follow(id: string, what: string): void {
    this.followed = id;
    this.messages.toast(`${what} is waiting to be saved …`);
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

  private describe(stored: Shape): string {
    if (stored.deleted) return `Deleted one ${this.classes.describe(stored)}. Undo brings it back.`;
    if (stored.kind === "reviewed")
      return "Marked as fully annotated: whatever is not outlined in there counts as background.";
    return `The shape is now ${this.classes.describeStored(stored)}.`;
  }
}
