/** Confirming or overruling calls. A labelled slide stays in the list until it is reloaded, to allow a change. */
import "../styles/worklist.css";
import { api } from "../shared/api";
import { byId } from "../shared/dom";
import { type Bindings, nameOf } from "../shared/keys";

const rows = [...document.querySelectorAll<HTMLElement>(".work")];
const current = () => rows.find((row) => row.contains(document.activeElement));
const answersOf = (row?: HTMLElement) => [...(row?.querySelectorAll<HTMLButtonElement>("[data-answer]") ?? [])];

async function label(row: HTMLElement, pressed: HTMLButtonElement): Promise<void> {
  const answer = pressed.ariaPressed === "true" ? "" : pressed.dataset.answer;
  // The focus moves before the request, or the next key would answer this slide again.
  if (answer && current() === row) move(1);
  try {
    await api("PUT", `/api/slides/${row.dataset.slide}/label/`, { answer });
    for (const control of answersOf(row)) control.ariaPressed = String(control.dataset.answer === answer);
    row.classList.toggle("labelled", Boolean(answer));
    byId("problem").hidden = true;
    // Labelled slides leave the list, so the next ones move up to this page.
    for (const link of document.querySelectorAll<HTMLAnchorElement>(".pager a:last-child")) link.href = location.href;
  } catch (error) {
    Object.assign(byId("problem"), {
      textContent: `${row.ariaLabel} is not saved. ${(error as Error).message}`,
      hidden: false,
    });
    byId("problem").scrollIntoView({ block: "nearest" });
  }
}

function move(step: number): void {
  const row = current();
  const next = rows[row ? rows.indexOf(row) + step : 0];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

const bindings: Bindings = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  "Shift+Y": () => answersOf(current())[0]?.click(),
  "Shift+X": () => answersOf(current())[1]?.click(),
};
for (let place = 0; place < 9; place++) bindings[String(place + 1)] = () => answersOf(current())[place]?.click();
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target === current()) current()?.querySelector("a")?.click();
  const action = bindings[nameOf(event)];
  if (action) event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action?.();
});
for (const row of rows) {
  for (const control of answersOf(row)) control.onclick = () => void label(row, control);
}
