const SOON_MS = 400;
const EVERY_MS = 1500;
const HELD_MS = 50;

/** The server says so when a job has ended while it made the page, which may then be out of date without being busy. */
const isOvertaken = (page: Document) => !!page.getElementById("overtaken") && !!page.querySelector("[data-fresh]");
let overtaken = isOvertaken(document);
let [asked, shown] = [0, 0];

/** Replace each part of the page marked `data-fresh` with what the server would send now.
 * One marked `data-fresh="waiting"` reloads the whole page once it is no longer sent. */
export async function refresh(): Promise<void> {
  const own = ++asked;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // Swapping the page between a press and its release would swallow the click.
  while (document.querySelector("main :active")) await new Promise((resolve) => setTimeout(resolve, HELD_MS));
  if (response.status >= 500 || own < shown) return; // an older answer may say that nothing is busy yet
  [shown, overtaken] = [own, isOvertaken(page)];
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

/** What she has opened, ticked or typed must survive, or a round would start with another preset than she chose. */
function keepChoices(old: Element, fresh: Element): void {
  const sections = [...old.querySelectorAll("details")];
  for (const each of fresh.querySelectorAll("details")) {
    const same = sections.find((section) => section.firstElementChild?.isEqualNode(each.firstElementChild));
    if (same) each.open = same.open;
  }
  const fields = (within: Element) => [...within.querySelectorAll<HTMLInputElement>("[data-keeps] :is(input, select)")];
  const before = fields(old);
  for (const each of fields(fresh)) {
    const same = before.find((field) => field.isEqualNode(each));
    if (same) Object.assign(each, { value: same.value, checked: same.checked });
  }
}

/** Sooner at first, as most jobs are short. */
export function refreshWhileBusy(wait = SOON_MS): void {
  setTimeout(async () => {
    if ((overtaken || document.querySelector("[data-busy]")) && !document.hidden) await refresh().catch(() => {});
    refreshWhileBusy(Math.min(EVERY_MS, 1.5 * wait));
  }, wait);
}
