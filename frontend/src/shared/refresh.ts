/** Keeps the parts of a page that are marked `data-fresh` up to date. */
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
 * Replaces each part marked `data-fresh` with what the server sends now.
 * If a part marked `data-fresh="waiting"` is no longer sent, the whole page reloads.
 */
export async function refresh(): Promise<void> {
  const request = ++lastRequested;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // Swapping the page between a press and its release would swallow the click.
  while (document.querySelector("main :active")) await new Promise((resolve) => setTimeout(resolve, PRESS_WAIT_MS));
  if (response.status >= 500 || request < lastShown) return; // an older answer may say that nothing is busy yet
  lastShown = request;
  overtaken = isOvertaken(page);
  for (const part of document.querySelectorAll("[data-fresh]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh && (part as HTMLElement).dataset.fresh === "waiting") location.reload();
    if (!fresh) continue;
    keepChoices(part, fresh);
    if (fresh.isEqualNode(part)) continue;
    const controls = (within: Element) => [...within.querySelectorAll<HTMLElement>("a, button, input, select")];
    const focused = controls(part).indexOf(document.activeElement as HTMLElement);
    part.replaceWith(fresh);
    controls(fresh)[focused]?.focus({ preventScroll: true });
  }
}

/** Copies what the user has opened, ticked or typed, so that a refresh does not reset the preset of a round. */
function keepChoices(old: Element, fresh: Element): void {
  const sections = [...old.querySelectorAll("details")];
  for (const section of fresh.querySelectorAll("details")) {
    const same = sections.find((oldSection) => oldSection.firstElementChild?.isEqualNode(section.firstElementChild));
    if (same) section.open = same.open;
  }
  const fields = (within: Element) => [...within.querySelectorAll<HTMLInputElement>("[data-keeps] :is(input, select)")];
  const before = fields(old);
  for (const field of fields(fresh)) {
    const same = before.find((oldField) => oldField.isEqualNode(field));
    if (same) Object.assign(field, { value: same.value, checked: same.checked });
  }
}

/** Refreshes for as long as a part is marked `data-busy`: more often at first, because most jobs are short. */
export function refreshWhileBusy(wait = FIRST_WAIT_MS): void {
  setTimeout(async () => {
    const mayChange = overtaken || document.querySelector("[data-busy]") !== null;
    if (mayChange && !document.hidden) await refresh().catch(() => {});
    refreshWhileBusy(Math.min(LONGEST_WAIT_MS, 1.5 * wait));
  }, wait);
}
