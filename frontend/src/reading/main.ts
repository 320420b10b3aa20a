import "../styles/studies.css";
import { ApiError } from "../shared/api";
import { button, byId, capitalised, element, tell } from "../shared/dom";
import { type Bindings, listenToKeys } from "../viewer/keys";
import { Ballot } from "./ballot";
import { Deck } from "./deck";
import { ModelHelp } from "./modelHelp";
import type { Pane } from "./panes";
import { Stopwatch } from "./stopwatch";
import type { Reading } from "./types";

/** A key that bounces, or a double click, must not answer the next case unseen. */
const SETTLE_MS = 250;
const RETRY_MS = 2000;
const PAN_SHARE = 0.4;
const KEYS = ["", "Shift+"].flatMap((prefix) => [..."1234567890"].map((digit) => prefix + digit));

const reading: Reading = JSON.parse(byId("setup").textContent);
const { examples, choices } = reading;
const places = reading.answers.length;
const ballot = new Ballot(reading);
const deck = new Deck((place) => `${ballot.url}cases/${place}/`);
const stopwatch = new Stopwatch();
const modelHelp = new ModelHelp();
const [help, handIn] = [byId<HTMLDialogElement>("help"), byId<HTMLDialogElement>("hand-in")];
const buttons = choices.map((answer, index) => {
  const choice = button(`${capitalised(answer)} `, () => vote(answer));
  choice.append(element("kbd", {}, KEYS[index] ?? ""));
  return choice;
});

let place = 0;
let lastVoted: number | undefined;
let pane: Pane | null = null;
let turn = 0;

function nameOf(at: number): string {
  return at < examples ? `Example ${at + 1}` : `Case ${at - examples + 1}`;
}

/** Where an answer leads: to the next open case or, when she is looking through them again, simply onward. */
function following(at: number): number {
  return at < examples ? at + 1 : (ballot.openAfter(at) ?? at + 1);
}

function allowVotes(allowed: boolean): void {
  for (const each of buttons) each.ariaDisabled = String(!allowed);
}

function keepTime(): void {
  stopwatch.watch(pane && !document.hidden && !help.open && !handIn.open ? place : null);
}

async function show(at: number): Promise<void> {
  if (at < 0 || at >= places) return;
  const own = ++turn;
  pane?.root.classList.remove("front");
  [place, pane] = [at, null];
  keepTime();
  showPlace();
  deck.keepOnly([at, at - 1, following(at)]);
  const slow = setTimeout(() => own === turn && tell("waiting", "Loading …"), 300);
  const loaded = await deck.get(at).catch((error: Error) => error);
  clearTimeout(slow);
  if (own !== turn) return;
  if (loaded instanceof Error) return explain(loaded, own);
  pane = loaded;
  pane.root.classList.add("front");
  pane.viewer?.showMagnification();
  tell("waiting");
  showPlace();
  keepTime();
  setTimeout(() => own === turn && allowVotes(at >= examples), SETTLE_MS);
  if (following(at) < places) deck.get(following(at)).catch(() => {});
}

function explain(error: Error, own: number): void {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 404) {
    location.reload(); // the study has ended, and the page then says so
    return;
  }
  tell(
    "waiting",
    status === 401
      ? "You are signed out. Open your link or sign in again."
      : "The case cannot be loaded. Trying again …",
  );
  setTimeout(() => own === turn && void show(place), RETRY_MS);
}

function showPlace(): void {
  byId("place").textContent = `${nameOf(place)} of ${place < examples ? examples : places - examples}`;
  byId<HTMLButtonElement>("previous").disabled = place === 0;
  byId<HTMLButtonElement>("next").disabled = place === places - 1;
  byId("choices").hidden = place < examples;
  byId("example").hidden = place >= examples;
  byId("example-answer").textContent = pane?.shown.example ?? "…";
  buttons.forEach((each, index) => {
    each.ariaPressed = String(choices[index] === ballot.answers[place]);
  });
  allowVotes(false);
  modelHelp.show(pane);
}

function vote(answer: string): void {
  if (buttons[0]?.ariaDisabled !== "false") return;
  const [at, wasOpen] = [place, !ballot.answers[place]];
  ballot.vote(at, answer, stopwatch.takeSeconds(at));
  lastVoted = at;
  const change = button("Change", () => void show(at));
  byId("last-vote").replaceChildren(`${nameOf(at)}: ${answer} `, change);
  const finished = ballot.openAfter(at) === undefined && (wasOpen || at === places - 1);
  void show(finished ? at : following(at));
  if (finished) open(handIn);
}

function open(dialog: HTMLDialogElement): void {
  dialog.showModal();
  keepTime();
}

async function finish(): Promise<void> {
  try {
    await ballot.handIn();
    location.reload();
  } catch (error) {
    tell("hand-in-problem", (error as Error).message);
  }
}

const step = (by: number) => () => void show(place + by);
const once: Bindings = {
  ...Object.fromEntries(choices.map((answer, index) => [KEYS[index], () => vote(answer)])),
  Backspace() {
    void show(lastVoted === undefined || lastVoted === place ? place - 1 : lastVoted);
    lastVoted = undefined;
  },
  Enter: () => place < examples && step(1)(),
  PageUp: step(-1),
  PageDown: step(1),
  Home: () => pane?.reset(),
  Z: () => pane?.focus.toggle(),
  N: () => modelHelp.next(),
  D: () => modelHelp.toggle(),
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
    (repeating[name] ?? (repeated ? undefined : once[name]))?.();
    return name in repeating || name in once;
  },
  () => {},
);

byId("choices").append(...buttons);
byId("previous").onclick = step(-1);
byId("next").onclick = byId("example-next").onclick = step(1);
byId("show-help").onclick = () => open(help);
byId("finish").onclick = () => open(handIn);
byId("confirm-hand-in").onclick = finish;
document.getElementById("fit")?.addEventListener("click", () => pane?.reset());
help.onclose = handIn.onclose = document.onvisibilitychange = keepTime;
for (const input of ["pointermove", "keydown", "wheel"]) addEventListener(input, () => stopwatch.touch());
setInterval(
  () => pane && tell("waiting", pane.hasGaps() ? "Part of the slide has not loaded. Trying again …" : ""),
  RETRY_MS,
);

await ballot.load();
const resumeAt = ballot.answered ? ballot.openAfter(-1) : 0;
void show(resumeAt ?? places - 1);
if (resumeAt === undefined) open(handIn);
else if (!ballot.answered) open(help);
