/** The folded list of notes in the side panel. */
import { isOpenQuestion, isWaiting } from "../../notes/threads";
import type { Thread } from "../../shared/apiTypes";
import { byId, counted, element, showNotice } from "../../shared/dom";

export class NoteList {
  private readonly list = byId("note-list");
  private shown = "";

  constructor(private readonly open: (id: string) => void) {}

  show(threads: Thread[], openedId: string | null): void {
    const state = JSON.stringify([threads, openedId]);
    if (state === this.shown) return;
    this.shown = state;
    const questions = threads.filter(isOpenQuestion);
    const others = threads.filter((thread) => !isOpenQuestion(thread));
    const hadFocus = this.list.contains(document.activeElement);
    this.list.replaceChildren(...[...questions, ...others].map((thread) => this.row(thread, thread.id === openedId)));
    if (hadFocus) this.list.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
    showNotice("note-count", threads.length ? String(threads.length) : "");
    const isUnsaved = threads.some((thread) => [thread, ...thread.replies].some(isWaiting));
    const asked = questions.length ? counted(questions.length, "open question") : "";
    const text = isUnsaved ? "Not saved yet" : asked;
    Object.assign(byId("note-state"), { textContent: text, hidden: !text });
  }

  private row(thread: Thread, isOpened: boolean): HTMLElement {
    const facts = [thread.author];
    if (thread.is_question) facts.push(thread.resolved_at ? "resolved" : "open question");
    if (thread.slide === null) facts.push("on the case");
    if (thread.replies.length) facts.push(thread.replies.length === 1 ? "1 reply" : `${thread.replies.length} replies`);
    return element(
      "button",
      { type: "button", name: "note", ariaPressed: String(isOpened), onclick: () => this.open(thread.id) },
      element("span", {}, thread.deleted ? "This note was deleted." : thread.text),
      element("small", {}, facts.join(" · ")),
    );
  }
}
