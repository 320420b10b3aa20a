import "../styles/studies.css";
import { ApiError } from "../shared/api";
import type { Reading } from "../shared/apiTypes";
import { button, byId, capitalised, element, showNotice } from "../shared/dom";
import { type Bindings, listenToKeys } from "../shared/keys";
import { readSetup } from "../shared/setup";
import { ViewPanel } from "../shared/view/viewPanel";
import { CaseSlides } from "./caseSlides";
import { ModelHelp } from "./modelHelp";
import { PaneCache } from "./paneCache";
import type { Pane } from "./panes";
import { ReasonPanel } from "./reasonPanel";
import { Stopwatch } from "./stopwatch";
import { NOT_CLASSIFIABLE, Votes } from "./votes";

/** A key that bounces, or a double click, must not answer the next case unseen. */
const VOTE_DELAY_MS = 250;
const RETRY_MS = 2000;
const PAN_SHARE = 0.4;
const KEYS = ["", "Shift+"].flatMap((prefix) => [..."1234567890"].map((digit) => prefix + digit));

const reading = readSetup<Reading>();
const { examples, choices } = reading;
const places = reading.answers.length;
const votes = new Votes(reading);
const panes = new PaneCache((place, slide) => `${votes.url}cases/${place}/${slide ? `slides/${slide}/` : ""}`);
const caseSlides = new CaseSlides();
const reasonPanel = new ReasonPanel(votes);
const stopwatch = new Stopwatch();
const modelHelp = new ModelHelp();
const viewPanel = document.getElementById("view-panel") && new ViewPanel();
const help = byId<HTMLDialogElement>("help");
const handIn = byId<HTMLDialogElement>("hand-in");
const buttons = choices.map((answer, index) => {
  const choice = button(`${capitalised(answer)} `, () => vote(answer));
  choice.append(element("kbd", {}, KEYS[index] ?? ""));
  return choice;
});

let place = 0;
/** Which of the case's slides is shown. */
let slide = 0;
let lastVoted: number | undefined;
/** The same, until she turns to another case. */
let justVoted: number | undefined;
let offersHandIn = false;
let pane: Pane | null = null;
/** Counts the calls of `show`, so that a slow one can tell that a later one has replaced it. */
let lastRequest = 0;

function nameOf(at: number): string {
  return at < examples ? `Example ${at + 1}` : `Case ${at - examples + 1}`;
}

/** The place to show after a vote: the next case without an answer or, if all have one, the next in order. */
function following(at: number): number {
  return at < examples ? at + 1 : (votes.openAfter(at) ?? at + 1);
}

function allowVotes(allowed: boolean): void {
  for (const control of buttons) control.ariaDisabled = String(!allowed || votes.refusal !== "");
}

function updateStopwatch(): void {
  const isVisible = pane !== null && !document.hidden && !help.open && !handIn.open;
  const isWriting = document.activeElement === byId("remark"); // mostly about the case before
  stopwatch.watch(isVisible && !isWriting ? place : null);
}

/** Runs the action after the delay, unless another case has been requested by then. */
function afterDelay(request: number, delayMs: number, action: () => void): ReturnType<typeof setTimeout> {
  return setTimeout(() => {
    if (request === lastRequest) action();
  }, delayMs);
}

async function show(at: number, slideNumber = 0): Promise<void> {
  if (at < 0 || at >= places) return;
  const request = ++lastRequest;
  pane?.root.classList.remove("front");
  if (at !== place) justVoted = undefined;
  place = at;
  slide = slideNumber;
  pane = null;
  showNotice("unseen");
  updateStopwatch();
  showPlace();
  panes.keepOnly([at, at - 1, following(at)]);
  const slow = afterDelay(request, 300, () => showNotice("waiting", "Loading …"));
  const loaded = await panes.get(at, slide).catch((error: Error) => error);
  clearTimeout(slow);
  if (request !== lastRequest) return;
  if (loaded instanceof Error) {
    handleLoadError(loaded, request);
    return;
  }
  pane = loaded;
  pane.root.classList.add("front");
  pane.viewer?.showMagnification();
  if (pane.viewer) viewPanel?.control(pane.viewer);
  showNotice("waiting");
  showPlace();
  updateStopwatch();
  afterDelay(request, VOTE_DELAY_MS, () => allowVotes(at >= examples));
  if (slide + 1 < pane.shown.stains.length) panes.get(at, slide + 1).catch(() => {});
  if (following(at) < places) panes.get(following(at)).catch(() => {});
}

function handleLoadError(error: Error, request: number): void {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 404) {
    location.reload(); // the study has ended, and the page then says so
    return;
  }
  showNotice(
    "waiting",
    status === 401
      ? "You are signed out. Open your link or sign in again."
      : "The case cannot be loaded. Trying again …",
  );
  afterDelay(request, RETRY_MS, () => void show(place, slide));
}

function showPlace(): void {
  byId("place").textContent = `${nameOf(place)} of ${place < examples ? examples : places - examples}`;
  byId<HTMLButtonElement>("previous").disabled = place === 0;
  byId<HTMLButtonElement>("next").disabled = place === places - 1;
  byId("choices").hidden = place < examples;
  byId("example").hidden = place >= examples;
  byId("example-answer").textContent = pane?.shown.example ?? "…";
  buttons.forEach((control, index) => {
    control.ariaPressed = String(choices[index] === votes.answers[place]);
  });
  allowVotes(false);
  modelHelp.show(pane);
  caseSlides.show(place, slide, pane?.shown);
  askForReason();
}

/** The question is about the vote that has led to the shown case, or else about that case itself. */
function askForReason(): void {
  const asked = [justVoted, place].find((at) => at !== undefined && votes.answers[at] === NOT_CLASSIFIABLE);
  reasonPanel.show(asked, asked === undefined ? "" : `Why, for ${nameOf(asked).toLowerCase()}?`);
}

function vote(answer: string): void {
  if (buttons[0]?.ariaDisabled !== "false") return;
  const at = place;
  const wasOpen = !votes.answers[at];
  if (wasOpen && remindOfUnseenSlides()) return;
  votes.vote(at, answer, stopwatch.takeSeconds(at));
  lastVoted = at;
  const change = button("Change", () => void show(at));
  byId("last-vote").replaceChildren(`${nameOf(at)}: ${answer} `, change);
  const finished = votes.openAfter(at) === undefined && (wasOpen || at === places - 1);
  void (finished ? show(at, slide) : show(following(at)));
  justVoted = at;
  askForReason();
  // The dialog would cover the question for a reason, so it waits for that.
  offersHandIn = finished && answer === NOT_CLASSIFIABLE;
  if (finished && !offersHandIn) open(handIn);
}

function remindOfUnseenSlides(): boolean {
  const reminder = caseSlides.takeReminder();
  if (!reminder) return false;
  showNotice("unseen", reminder);
  allowVotes(false);
  afterDelay(lastRequest, VOTE_DELAY_MS, () => allowVotes(true));
  return true;
}

function open(dialog: HTMLDialogElement): void {
  dialog.showModal();
  updateStopwatch();
}

async function finish(): Promise<void> {
  try {
    await votes.handIn();
    location.reload();
  } catch (error) {
    showNotice("hand-in-problem", (error as Error).message);
  }
}

const step = (by: number) => () => void show(place + by);
const once: Bindings = {
  ...Object.fromEntries(choices.map((answer, index) => [KEYS[index], () => vote(answer)])),
  ...reasonPanel.bindings,
  S: () => caseSlides.step(1),
  "Shift+S": () => caseSlides.step(-1),
  Backspace() {
    void show(lastVoted === undefined || lastVoted === place ? place - 1 : lastVoted);
    lastVoted = undefined;
  },
  Enter() {
    if (place < examples) void show(place + 1);
  },
  PageUp: step(-1),
  PageDown: step(1),
  Home: () => pane?.reset(),
  Z: () => pane?.focus.toggle(),
  N: () => modelHelp.next(),
  D: () => modelHelp.toggle(),
  ...viewPanel?.keys,
  "?": () => open(help),
};
const repeating: Bindings = {
  ArrowLeft: () => pane?.viewer?.pan(-PAN_SHARE, 0),
  ArrowRight: () => pane?.viewer?.pan(PAN_SHARE, 0),
  ArrowUp: () => pane?.viewer?.pan(0, -PAN_SHARE),
  ArrowDown: () => pane?.viewer?.pan(0, PAN_SHARE),
  ",": () => pane?.focus.step(-1),
  ".": () => pane?.focus.step(1),
  "+": () => pane?.viewer?.zoom(2),
  "=": () => pane?.viewer?.zoom(2),
  "-": () => pane?.viewer?.zoom(0.5),
};
listenToKeys(
  (name, repeated) => {
    if (name in repeating) repeating[name]?.();
    else if (!repeated) once[name]?.();
    return name in repeating || name in once;
  },
  () => {},
);

caseSlides.onChoose = (number) => void show(place, number);
reasonPanel.onGiven = () => {
  if (offersHandIn) open(handIn);
  offersHandIn = false;
};
votes.onRefused = () => {
  byId("last-vote").replaceChildren();
  allowVotes(false);
};
byId("choices").append(...buttons);
byId("previous").onclick = step(-1);
byId("next").onclick = step(1);
byId("example-next").onclick = step(1);
byId("show-help").onclick = () => open(help);
byId("finish").onclick = () => open(handIn);
byId("confirm-hand-in").onclick = finish;
document.getElementById("fit")?.addEventListener("click", () => pane?.reset());
help.onclose = updateStopwatch;
handIn.onclose = updateStopwatch;
// Otherwise the first space in her own words would hand the answers in.
handIn.onkeydown = (event) => {
  if (event.key.toUpperCase() !== "W" || byId("reasons").hidden) return;
  event.preventDefault();
  handIn.close();
  byId("remark").focus();
  offersHandIn = true;
};
document.onvisibilitychange = updateStopwatch;
for (const change of ["focus", "blur"]) byId("remark").addEventListener(change, updateStopwatch);
for (const input of ["pointermove", "keydown", "wheel"]) addEventListener(input, () => stopwatch.touch());
setInterval(() => {
  if (pane) showNotice("waiting", pane.hasGaps() ? "Part of the slide has not loaded. Trying again …" : "");
}, RETRY_MS);

await votes.load();
const resumeAt = votes.answered ? votes.openAfter(-1) : 0;
void show(resumeAt ?? places - 1);
if (resumeAt === undefined) open(handIn);
else if (!votes.answered) open(help);
