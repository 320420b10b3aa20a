/** New notes and replies wait in the browser until the server has them. */
import { api } from "../shared/api";
import type { WrittenNote } from "../shared/apiTypes";
import { button, element } from "../shared/dom";
import { Outbox } from "../shared/outbox";

export function noteOutbox(): Outbox {
  return new Outbox(`${document.body.dataset.user ?? ""}-notes`, (edit) => api("PUT", edit.url, edit.body));
}

/** A refused note is shown with its text, so that she can copy it, until she discards it. */
export function refusalNotices(outbox: Outbox): HTMLElement[] {
  const notices = [];
  for (const [url, error] of outbox.refused) {
    const cause = error.status === 404 ? "Its slide or case is no longer there for you." : error.message;
    const text = element("p", { className: "note-text" }, String(outbox.waitingFor(url)[0]?.body.text));
    const discard = button("Discard it", () => outbox.discard(url));
    const heading = element("b", {}, `A note of yours was not saved. ${cause}`);
    notices.push(element("div", { className: "notice bad stack tight", role: "alert" }, heading, text, discard));
  }
  return notices;
}

/** For pages without notes: sends those that a closed tab has left, and tells what became of them after `anchor`. */
export async function sendLeftoverNotes(anchor: HTMLElement): Promise<void> {
  const outbox = noteOutbox();
  let notices: HTMLElement[] = [];
  outbox.onChange = () => {
    for (const notice of notices) notice.remove();
    notices = refusalNotices(outbox);
    anchor.after(...notices);
  };
  outbox.onSaved = (_edit, answer) => {
    for (const warning of (answer as WrittenNote).warnings) {
      anchor.after(element("p", { className: "notice warn", role: "status" }, warning));
    }
  };
  await outbox.load();
  await outbox.flush();
}
