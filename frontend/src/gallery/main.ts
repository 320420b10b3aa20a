/** The gallery: one key gives the marked object or image its label, and moves on. */

import { api } from "../shared/api";
import type { DecisionResult, GalleryItems, GalleryPage } from "../shared/apiTypes";
import { button, byId, counted, element, showNotice } from "../shared/dom";
import { bindControls, enqueue } from "../shared/grid/controls";
import { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import { swatch } from "../shared/grid/tile";
import type { Bindings } from "../shared/keys";
import { refresh } from "../shared/refresh";
import { showSavingStatus } from "../shared/savingStatus";
import { readSetup } from "../shared/setup";
import { labelOutbox } from "../shared/userOutboxes";
import { type Choice, setNoun, titleOf } from "./choices";
import { Decisions } from "./decisions";
import { Filters } from "./filters";
import { ItemStore } from "./itemStore";
import { Labelling } from "./labelling";
import { Parts, type Trail } from "./parts";
import { Reviewing } from "./reviewing";
import { tileContentOf } from "./tileContent";
import { describeRefused } from "./unsavedLabels";

interface GallerySetup {
  projectId: number;
  content: "labelling" | "shapes" | "labels";
  /** Whether the user decides about trainees' work here. */
  reviews: boolean;
  choices: Choice[];
  noun: string;
  method: string;
}

const FETCH_DELAY_MS = 60;
const WATCH_MS = 300;
const REFRESH_DELAY_MS = 2000;
const { projectId, content, reviews, choices, noun, method } = readSetup<GallerySetup>();
setNoun(noun);
const url = `/api/projects/${projectId}/gallery/`;
const withModel = content === "labelling";
const ofContent = withModel ? "" : `?of=${content}`;
const filters = new Filters(content);
const jump = byId<HTMLSelectElement>("jump");
const mayRetrain = document.querySelector("[data-key=R]") !== null;
const outbox = labelOutbox();
const items = new ItemStore(async (keys) => {
  const answer = await api<GalleryItems>("POST", `${url}items/${ofContent}`, { keys });
  return answer.items;
});
const labelling = new Labelling(`${url}labels/${ofContent}`, choices, items, outbox);
const decisions = new Decisions(items, (body) =>
  api<DecisionResult>("POST", `/api/projects/${projectId}/approvals/`, body),
);
const parts = new Parts();
const grid = new ThumbnailGrid((key) => {
  const item = items.get(key);
  return item && tileContentOf(item, labelling.state(key), choices, decisions.decided.get(key));
});
const reviewing = new Reviewing(grid, decisions, noun);
/** Takes back one answer or decision each, the newest last. */
let undoSteps: (() => void)[] = [];
let fetchTimer: ReturnType<typeof setTimeout> | undefined;
let refreshTimer: ReturnType<typeof setTimeout> | undefined;
let workedSinceRound = false;

/** Loads and shows the part at the end of the trail. An `automatic` load never moves tiles under a working user. */
async function load(trail: Trail | null = [], automatic = false): Promise<void> {
  if (!trail) return;
  await outbox.flush();
  const query = filters.query();
  history.replaceState(null, "", `?${query}`);
  if (trail.length) query.set("after", trail.at(-1) ?? "");
  const loaded = await api<GalleryPage>("GET", `${url}?${query}`);
  if (automatic && isAtWork()) {
    offerToRegroup();
    return;
  }
  parts.enter(trail, loaded);
  items.invalidate();
  labelling.forgetUndo();
  decisions.decided.clear();
  undoSteps = [];
  showPage();
}

function showPage(): void {
  const { groups } = parts;
  const unnamed = { unsure: "Least sure first", label: "No label" }[filters.value("order")] ?? "Not classified";
  const titled = groups.map(({ name, count, keys }) => ({
    keys,
    title: `${titleOf(name) || unnamed} · ${counted(count, noun)}`,
  }));
  const options = titled.map(({ title }, index) => new Option(title, String(index)));
  jump.replaceChildren(new Option("Go to …", ""), ...options);
  jump.hidden = groups.length < 2;
  byId("nothing").hidden = groups.length > 0;
  byId("items").hidden = groups.length === 0;
  byId("regroup").hidden = true;
  const showsOpen = filters.value("show") === "open" || filters.value("approval") === "waiting";
  for (const text of byId("nothing").querySelectorAll("p")) {
    const isForOpen = Boolean(text.dataset.show);
    text.hidden = isForOpen !== showsOpen;
  }
  byId("earlier").hidden = !parts.previous;
  byId("later").hidden = !parts.next;
  grid.show(titled.filter(({ keys }) => keys.length));
}

/** Labels the selected items. Without an answer, each item gets the model's guess, if it has one. */
function label(answer?: string): void {
  const choice = choices.find(({ name }) => name === answer);
  const answered = grid.answer();
  const correction = reviews && choice ? reviewing.correct(answered, choice) : undefined;
  const keys = correction?.toRelabel ?? answered;
  if (!keys.length) return;
  workedSinceRound = true;
  for (const key of keys) decisions.decided.delete(key);
  if (answer === undefined) {
    const confirmed = new Set(labelling.confirm(keys));
    if (confirmed.size) undoSteps.push(undoLabel);
    grid.reopen(keys.filter((key) => !confirmed.has(key)));
    return;
  }
  labelling.label(keys, answer, correction?.remark);
  undoSteps.push(undoLabel);
  if (!answer) grid.reopen(keys);
}

function undo(): void {
  undoSteps.pop()?.();
}

function undoLabel(): void {
  const keys = labelling.undo();
  if (!keys.length) return;
  grid.reopen(keys);
  grid.moveToKey(keys[0]);
}

async function retrain(): Promise<void> {
  await outbox.flush();
  await api("POST", `/api/projects/${projectId}/rounds/`, { preset: "quick", method });
  showNotice("problem");
  workedSinceRound = false;
  await refresh();
}

const isAtWork = () => workedSinceRound || grid.selected.size > 0;

function offerToRegroup(): void {
  refreshTiles();
  byId("regroup").hidden = false;
}

function refreshTiles(): void {
  items.invalidate();
  grid.repaint();
}

/** The newest version, once it has predicted all slides. A round that is merely due changes nothing yet. */
function finishedVersion(): string | undefined {
  const { version, busy } = byId("model").dataset;
  return busy === "" ? undefined : version;
}

/** A new version's guesses show at once, but the tiles are regrouped only if the user is not working on them. */
function watchModel(seen?: string): void {
  const version = finishedVersion() ?? seen;
  if (version !== seen && isAtWork()) offerToRegroup();
  else if (version !== seen) enqueue(() => load([], true));
  setTimeout(() => watchModel(version), WATCH_MS);
}

/** The page counts corrections, and the work that waits. */
function refreshCountsSoon(): void {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(() => refresh().catch(() => {}), REFRESH_DELAY_MS);
}

function showLabelling(): void {
  showSavingStatus(byId("save-state"), labelling.status());
  byId("unsaved").hidden = !labelling.problems.length;
  byId("unsaved-text").textContent = labelling.problems.join(" ");
  showNotice("remark", labelling.remark);
  grid.repaint();
}

const choiceKeys: Bindings = {};
for (const choice of choices) {
  if (choice.key) choiceKeys[choice.key] = () => label(choice.name);
}
const modelKeys: Bindings = {
  Y: () => label(),
  Backspace: () => label(""),
  R: () => (mayRetrain ? enqueue(retrain) : showNotice("remark", "Only an admin of the project can start a round.")),
};
bindControls(grid, undo, {
  ...choiceKeys,
  ...(withModel ? modelKeys : {}),
  ...(reviews ? reviewing.bindings : {}),
  // A label does not wait in the queue of requests, so neither may its undo.
  U: undo,
  "Ctrl+Z": undo,
  G: () => enqueue(load),
  N: () => enqueue(() => load(parts.next)),
  P: () => enqueue(() => load(parts.previous)),
});
document.getElementById("ask")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").showModal());
document.getElementById("ask-not")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").close());
byId("dismiss").onclick = () => labelling.dismissProblems();
// The user may have labelled on another page meanwhile, and tiles that were asked for offline are still missing.
document.addEventListener("visibilitychange", () => document.hidden || refreshTiles());
addEventListener("online", refreshTiles);
addEventListener("beforeunload", (event) => {
  if (outbox.atRisk) event.preventDefault();
});

for (const choice of withModel ? [...choices, { name: "", key: "Y", colour: "" }] : choices) {
  const control = button(titleOf(choice.name) || "The model is right", () => label(choice.name || undefined));
  control.prepend(swatch(choice.colour));
  if (choice.key) control.append(" ", element("kbd", {}, choice.key));
  byId("answers").append(control);
}
filters.onChange = () => enqueue(load);
jump.onchange = () => {
  const start = jump.value ? parts.startOf(Number(jump.value)) : null;
  if (start && "place" in start) grid.goToGroup(start.place);
  else if (start) enqueue(() => load(start.trail));
  jump.value = "";
  grid.focus();
};
grid.onChange = () => {
  const { total } = parts;
  const some = total > grid.keys.length ? `${grid.keys.length.toLocaleString("en")} of ` : "";
  byId("selected").textContent = grid.selected.size ? `${grid.selected.size} selected` : some + counted(total, noun);
};
// The delay keeps tiles that only scroll past from being fetched.
grid.onShown = (keys) => {
  clearTimeout(fetchTimer);
  fetchTimer = setTimeout(() => items.load(keys).catch(() => {}), FETCH_DELAY_MS);
};
items.onChange = () => grid.repaint();
labelling.onChange = showLabelling;
labelling.onSaved = refreshCountsSoon;
reviewing.onDecided = (keys, undoDecision) => {
  labelling.forgetUnsaved(keys);
  undoSteps.push(undoDecision);
};
reviewing.onStored = () => {
  grid.repaint();
  refreshCountsSoon();
};
decisions.onRefused = (reasonsByKey) => {
  labelling.report(Object.keys(reasonsByKey), describeRefused(reasonsByKey));
  showLabelling();
};
enqueue(async () => {
  await outbox.load();
  await load();
});
if (withModel) watchModel(finishedVersion());
