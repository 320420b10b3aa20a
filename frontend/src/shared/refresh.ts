/**
 * Keeps the parts of a page that are marked `data-fresh` up to date. A field or `details` in such a part needs an id,
 * or it may lose its state when the elements around it change.
 */
import { Idiomorph } from "idiomorph";

const FIRST_WAIT_MS = 400;
const LONGEST_WAIT_MS = 1500;
const PRESS_WAIT_MS = 50;

let overtaken = isOvertaken(document);
let lastRequested = 0;
let lastShown = 0;

/** Whether a job ended while the server rendered the page. The page may then be out of date without being busy. */
function isOvertaken(page: Document): boolean {
  return page.getElementById("overtaken") !== null && page.querySelector("[data-fresh]") !== null;
}

/**
 * Morphs each part marked `data-fresh` into what the server sends now.
 * If a part marked `data-fresh="waiting"` is no longer sent, the whole page reloads.
 * Resolves to the fetched page.
 */
export async function refresh(): Promise<Document> {
  const request = ++lastRequested;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A change between a press and its release could swallow the click, or give it to another control.
  while (document.querySelector("main :active")) await new Promise((resolve) => setTimeout(resolve, PRESS_WAIT_MS));
  if (response.status >= 500 || request < lastShown) return page; // an older answer may say that nothing is busy yet
  lastShown = request;
  overtaken = isOvertaken(page);
  for (const part of document.querySelectorAll<HTMLElement>("[data-fresh]")) {
    const fresh = page.getElementById(part.id);
    if (fresh) Idiomorph.morph(part, fresh, { callbacks: { beforeNodeMorphed: needsMorphing } });
    else if (part.dataset.fresh === "waiting") location.reload();
  }
  return page;
}

/** An unchanged node is left alone, so that it keeps what the user has opened, ticked or typed. */
function needsMorphing(old: Node, fresh: Node): boolean {
  if (old instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement) {
    if (old.firstElementChild?.isEqualNode(fresh.firstElementChild)) fresh.open = old.open;
  }
  return !old.isEqualNode(fresh);
}

/** Refreshes for as long as a part is marked `data-busy`: more often at first, because most jobs are short. */
export function refreshWhileBusy(wait = FIRST_WAIT_MS): void {
  setTimeout(async () => {
    const mayChange = overtaken || document.querySelector("[data-busy]") !== null;
    if (mayChange && !document.hidden) await refresh().catch(() => {});
    refreshWhileBusy(Math.min(LONGEST_WAIT_MS, 1.5 * wait));
  }, wait);
}
