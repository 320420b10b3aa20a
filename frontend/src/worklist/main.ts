/** Confirming or overruling calls. A labelled slide stays in the list until it is reloaded, to allow a change. */
import "../styles/worklist.css";
import { api } from "../shared/api";
import type { Label, Page } from "../shared/apiTypes";
import { byId } from "../shared/dom";
import { type Bindings, nameOf } from "../shared/keys";
import { showSavingStatus } from "../shared/savingStatus";
import { readSetup } from "../shared/setup";
import { editOutbox } from "../shared/userOutboxes";
import { RefusalNotices } from "./refusalNotices";
import { SlideLabels } from "./slideLabels";

const RETRY_MS = 2000;
const { projectId, userId } = readSetup<{ projectId: number; userId: number }>();
const rows = [...document.querySelectorAll<HTMLElement>(".work")];
/** After the last row the focus leaves the rows, so that one key too many relabels nothing. */
const stops = [...rows, byId("list-end")];
const slideOf = (row: HTMLElement) => Number(row.dataset.slide);
const answersOf = (row: HTMLElement) => [...row.querySelectorAll<HTMLButtonElement>("[data-answer]")];
const current = () => rows.find((row) => row.contains(document.activeElement));
const outbox = editOutbox();
const labels = new SlideLabels(userId, rows.map(slideOf), outbox, fetchLabels);
const refusals = new RefusalNotices(labels);

async function fetchLabels(slideIds: number[]): Promise<Label[]> {
  const query = slideIds.map((slideId) => `slide=${slideId}`).join("&");
  const page = await api<Page<Label>>("GET", `/api/projects/${projectId}/labels/?page_size=2000&${query}`);
  return page.results;
}

function refreshLabels(): void {
  if (!document.hidden) labels.refresh().catch(() => setTimeout(refreshLabels, RETRY_MS));
}

function showRow(row: HTMLElement): void {
  const { mine, stage, text } = labels.row(slideOf(row));
  for (const control of answersOf(row)) control.ariaPressed = String(control.dataset.answer === mine);
  row.dataset.stage = stage;
  row.classList.toggle("labelled", stage === "stored" && Boolean(mine));
  row.querySelector(".withdraw")?.toggleAttribute("disabled", !mine);
  const status = row.querySelector("[role=status]");
  if (status && status.textContent !== text) Object.assign(status, { textContent: text, title: text });
}

function focusOn(stop?: HTMLElement): void {
  stop?.focus({ preventScroll: true });
  stop?.scrollIntoView({ block: "nearest" });
}

function move(step: number): void {
  const index = stops.findIndex((stop) => stop.contains(document.activeElement));
  focusOn(stops[index < 0 ? 0 : index + step]);
}

/** The row that a key is for. One that has been scrolled away only comes back, so that it is not answered unseen. */
function rowInView(): HTMLElement | undefined {
  const row = current();
  if (!row) return undefined;
  const { top, bottom } = row.getBoundingClientRect();
  if (bottom > 0 && top < innerHeight) return row;
  focusOn(row);
  return undefined;
}

/** Only a key moves on. After a click, that would scroll another patient under the pointer. */
function answerByKey(place: number): void {
  const row = rowInView();
  const answer = row && answersOf(row)[place]?.dataset.answer;
  if (!row || !answer) return;
  labels.answer(slideOf(row), answer);
  move(1);
}

function withdraw(row?: HTMLElement): void {
  if (!row) return;
  row.focus({ preventScroll: true }); // its button is about to be disabled
  labels.answer(slideOf(row), "");
}

const bindings: Bindings = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  "Shift+Y": () => answerByKey(0),
  "Shift+X": () => answerByKey(1),
  Backspace: () => withdraw(rowInView()),
};
for (let place = 0; place < 9; place++) bindings[String(place + 1)] = () => answerByKey(place);
addEventListener("keydown", (event) => {
  if (event.altKey) return; // with a digit, it switches the browser's tabs
  if (event.key === "Enter" && event.target === current()) current()?.querySelector("a")?.click();
  const action = bindings[nameOf(event)];
  if (action) event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action?.();
});
for (const row of rows) {
  for (const control of answersOf(row))
    control.onclick = () => labels.answer(slideOf(row), control.dataset.answer ?? "");
  row.querySelector(".withdraw")?.addEventListener("click", () => withdraw(row));
}
addEventListener("beforeunload", (event) => {
  if (outbox.atRisk) event.preventDefault();
});
document.addEventListener("visibilitychange", refreshLabels);
labels.onChange = () => {
  rows.forEach(showRow);
  refusals.show();
  showSavingStatus(byId("save-state"), labels.status());
};
void outbox.load().then(() => {
  refreshLabels();
  return outbox.flush();
});
