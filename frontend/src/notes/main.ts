/** The notes on a case's page: those on the case, and those on its slides. */
import type { Thread } from "../shared/apiTypes";
import { byId, element } from "../shared/dom";
import { Composer } from "./composer";
import { Discussion } from "./discussion";
import { refusalNotices } from "./outbox";
import { arrange, ThreadView } from "./threadView";

const section = byId("case-notes");
const discussion = new Discussion(section);
const { threads } = discussion;
const views = new Map<string, ThreadView>();
const list = element("div", { className: "stack unless-empty" });
const refusals = element("div", { className: "stack unless-empty" });
const warning = element("p", { className: "notice warn", role: "status", hidden: true });
const composer = new Composer(discussion, {
  draft: `case-${discussion.place.case}`,
  label: "Write a note on this case",
  action: "Add note",
  mayAsk: true,
  send(text, is_question) {
    warning.hidden = true;
    threads.add("case", { text, is_question });
  },
});

function about(thread: Thread): Node | string {
  if (thread.slide === null) return "On the case";
  const place = thread.shape ? "a shape" : "a spot";
  const words = thread.x === null ? `On ${thread.about}` : `On ${place} of ${thread.about}`;
  return element("a", { href: `/slides/${thread.slide}/?note=${thread.id}` }, words);
}

function show(): void {
  const shown = new Map(threads.all.map((thread) => [thread.id, thread]));
  for (const [id, view] of views) {
    if (!shown.has(id) && !view.unsent) views.delete(id);
  }
  for (const [id, thread] of shown) {
    const view = views.get(id) ?? new ThreadView(discussion, thread, about);
    views.set(id, view);
    view.show(thread);
  }
  const articles = [...views.values()].map((view) => view.element);
  arrange(list, articles);
  if (refusals.childElementCount !== threads.outbox.refused.size) {
    refusals.replaceChildren(...refusalNotices(threads.outbox));
  }
}

section.append(list, refusals, warning, composer.element);
threads.onChange = show;
threads.onWarning = (text) => {
  Object.assign(warning, { textContent: text, hidden: false });
  warning.scrollIntoView({ block: "nearest" });
};
await threads.start();
const asked = views.get(new URLSearchParams(location.search).get("note") ?? "")?.element;
asked?.classList.add("asked-for");
asked?.scrollIntoView({ block: "center" });
