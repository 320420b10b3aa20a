/** A note with its replies and controls. An update leaves alone whatever she is typing in. */
import { ApiError } from "../shared/api";
import type { Note, Thread } from "../shared/apiTypes";
import { button, element } from "../shared/dom";
import { Composer } from "./composer";
import type { Discussion } from "./discussion";
import { Draft } from "./drafts";
import { splitAtMentions } from "./mentions";
import { isOpenQuestion, isWaiting } from "./threads";

const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export class ThreadView {
  readonly element = element("article", { className: "note" });
  private readonly problem = element("p", { className: "notice bad", role: "alert", hidden: true });
  private readonly replying: Composer;
  private readonly editors = new Map<string, Composer>();
  private parts = new Map<string, HTMLElement>();

  /** `about` makes the words that say what the note is on. */
  constructor(
    private readonly discussion: Discussion,
    private thread: Thread,
    private readonly about: (thread: Thread) => Node | string,
  ) {
    this.replying = new Composer(discussion, {
      draft: `reply-${thread.id}`,
      label: "Write a reply",
      action: "Reply",
      send: (text) => discussion.threads.reply(this.thread, text),
    });
    for (const note of [thread, ...thread.replies]) {
      if (new Draft(`edit-${note.id}`).value) this.editors.set(note.id, this.editorOf(note));
    }
    this.show(thread);
  }

  /** The field that has text which is not sent. */
  get unsent(): Composer | undefined {
    return [...this.editors.values(), this.replying].find((composer) => composer.hasText);
  }

  show(thread: Thread): void {
    this.thread = thread;
    const earlier = this.parts;
    this.parts = new Map();
    const part = (state: unknown, make: () => HTMLElement) => {
      const key = JSON.stringify(state);
      const made = earlier.get(key) ?? make();
      this.parts.set(key, made);
      return made;
    };
    const { replies, ...root } = thread;
    const children = [part(["heading", root], () => this.heading())];
    for (const note of [root, ...replies]) {
      const state = [note, isWaiting(note) && this.waitingText];
      children.push(this.editors.get(note.id)?.element ?? part(state, () => this.message(note)));
    }
    children.push(this.problem);
    if (!isWaiting(thread)) children.push(this.replying.element);
    arrange(this.element, children);
  }

  private get waitingText(): string {
    const { connection, atRisk } = this.discussion.threads.outbox;
    if (connection === "online") return "Saving …";
    const cause = connection === "offline" ? "Offline" : "Signed out";
    return `${cause}: ${atRisk ? "keep this page open" : "kept on this computer"}`;
  }

  private heading(): HTMLElement {
    const { thread } = this;
    const heading = element("header", { className: "row" }, element("b", {}, this.about(thread)));
    const isOpen = isOpenQuestion(thread);
    if (isOpen) heading.append(element("span", { className: "tag warn" }, "Open question"));
    if (thread.resolved_at) {
      heading.append(element("span", { className: "tag good" }, `Resolved by ${thread.resolved_by}`));
    }
    if (isWaiting(thread) || thread.deleted) return heading;
    const otherwise = thread.is_question ? "Reopen" : "Make it a question";
    const change = () => this.attempt(() => this.discussion.threads.resolve(thread, isOpen));
    heading.append(isOpen ? button("Resolve", change) : quietButton(otherwise, change));
    return heading;
  }

  private message(note: Note): HTMLElement {
    const className = note.id === this.thread.id ? "" : "note-reply";
    if (note.deleted) return element("p", { className: "muted" }, "This note was deleted.");
    const pieces = splitAtMentions(note.text, note.mentions);
    const text = pieces.map((piece, index) => (index % 2 ? element("b", { className: "mention" }, piece) : piece));
    return element("div", { className }, this.byline(note), element("p", { className: "note-text" }, ...text));
  }

  private byline(note: Note): HTMLElement {
    const { userId, isAdmin } = this.discussion;
    const byline = element("p", { className: "note-byline" }, element("b", {}, note.author));
    if (isWaiting(note)) {
      byline.append(element("span", { className: "tag", role: "status" }, this.waitingText));
      return byline;
    }
    const time = TIME.format(new Date(note.created_at));
    byline.append(element("span", {}, note.version > 1 ? `${time}, edited` : time));
    const controls = element("span", { className: "note-controls" });
    if (note.author_id === userId) controls.append(quietButton("Edit", () => this.beginEdit(note)));
    if (note.author_id === userId || isAdmin) controls.append(quietButton("Delete", () => this.remove(note)));
    byline.append(controls);
    return byline;
  }

  private beginEdit(note: Note): void {
    const editor = this.editorOf(note);
    this.editors.set(note.id, editor);
    this.show(this.thread);
    editor.focus();
  }

  private editorOf(note: Note): Composer {
    let { version } = note;
    const end = () => {
      this.editors.delete(note.id);
      this.show(this.thread);
    };
    const send = async (text: string) => {
      try {
        await this.discussion.threads.edit({ ...note, version }, text);
      } catch (error) {
        // The message shows her the other text, so saving once more may replace it.
        if (error instanceof ApiError && error.status === 409) {
          version = (error.body as { current: Note }).current.version;
        }
        throw error;
      }
      end();
    };
    const options = { draft: `edit-${note.id}`, label: "Change the note", action: "Save", text: note.text };
    return new Composer(this.discussion, { ...options, send, cancel: end });
  }

  private remove(note: Note): void {
    if (confirm("Delete this note for good?"))
      void this.attempt(() => this.discussion.threads.remove(this.thread, note));
  }

  private async attempt(change: () => Promise<void>): Promise<void> {
    this.problem.hidden = true;
    try {
      await change();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      Object.assign(this.problem, { textContent: error.message, hidden: false });
    }
  }
}

function quietButton(text: string, onclick: () => void): HTMLButtonElement {
  return element("button", { type: "button", className: "quiet", onclick }, text);
}

/** Like `replaceChildren`, but what stays is not taken out in between, and so keeps the focus. */
export function arrange(parent: HTMLElement, children: HTMLElement[]): void {
  for (const child of [...parent.children]) {
    if (!children.includes(child as HTMLElement)) child.remove();
  }
  for (const [index, child] of children.entries()) {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  }
}
