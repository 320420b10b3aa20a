/** The gallery: one key gives the marked object or image its label, and moves on. */

import { api } from "../shared/api";
import type { GalleryLabelResult, GalleryPage } from "../shared/apiTypes";
import { button, byId, counted, element, showNotice } from "../shared/dom";
import { bindControls, enqueue } from "../shared/grid/controls";
import { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import { swatch } from "../shared/grid/tile";
import type { Bindings } from "../shared/keys";
import { refresh } from "../shared/refresh";
import { readSetup } from "../shared/setup";
import { labelOutbox } from "../shared/userOutboxes";
import { ItemStore } from "./itemStore";
import { type Choice, tileContentOf, titleOf } from "./tileContent";

interface GallerySetup {
  projectId: number;
  choices: Choice[];
  noun: string;
  method: string;
}

const FETCH_DELAY_MS = 60;
const WATCH_MS = 300;
const REFRESH_DELAY_MS = 2000;
const { projectId, choices, noun, method } = readSetup<GallerySetup>();
const url = `/api/projects/${projectId}/gallery/`;
const show = byId<HTMLSelectElement>("show");
const order = byId<HTMLSelectElement>("order");
const jump = byId<HTMLSelectElement>("jump");
const outbox = labelOutbox();
const items = new ItemStore(url, outbox);
const grid = new ThumbnailGrid((key) => {
  const item = items.get(key);
  return item && tileContentOf(item, items.mine(key), choices);
});
/** For each answer, the user's earlier labels of the same items. */
const undoable: Map<string, string>[] = [];
let fetchTimer: ReturnType<typeof setTimeout> | undefined;
let refreshTimer: ReturnType<typeof setTimeout> | undefined;
let workedSinceRound = false;
let page: GalleryPage = { groups: [], next: null };
/** The cursors that have led to this page. The last is its own; the first page has none. */
let pageCursors: string[] = [];

/** Loads and shows the page at the last of the cursors. An `automatic` load never moves tiles under a working user. */
async function load(cursors: string[] = [], automatic = false): Promise<void> {
  await outbox.flush();
  const query = new URLSearchParams({ show: show.value, order: order.value });
  history.replaceState(null, "", `?${query}`);
  if (cursors.length) query.set("after", cursors.at(-1) ?? "");
  const loaded = await api<GalleryPage>("GET", `${url}?${query}`);
  if (automatic && isAtWork()) {
    offerToRegroup();
    return;
  }
  page = loaded;
  pageCursors = cursors;
  items.invalidate();
  undoable.length = 0;
  showPage();
}

function showPage(): void {
  const { groups } = page;
  const unnamed = { unsure: "Least sure first", label: "No label" }[order.value] ?? "Not classified";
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
  const showsOpen = show.value === "open";
  for (const text of byId("nothing").querySelectorAll("p")) {
    const isForOpen = Boolean(text.dataset.show);
    text.hidden = isForOpen !== showsOpen;
  }
  byId("earlier").hidden = !pageCursors.length;
  byId("later").hidden = !page.next;
  grid.show(titled.filter(({ keys }) => keys.length));
}

async function loadNextPage(): Promise<void> {
  if (page.next) await load([...pageCursors, page.next]);
}

async function loadPreviousPage(): Promise<void> {
  if (pageCursors.length) await load(pageCursors.slice(0, -1));
}

/** Labels the selected items. Without an answer, each item gets the model's guess, if it has one. */
function label(answer?: string): void {
  const keys = grid.answer();
  if (!keys.length) return;
  workedSinceRound = true;
  enqueue(async () => {
    await items.load(keys.filter((key) => !items.get(key))).catch(() => {}); // to know what an undo goes back to
    const answers = new Map<string, string>();
    const previous = new Map<string, string>();
    for (const key of keys) {
      const guess = items.get(key)?.guess ?? "";
      if (answer === undefined && !guess) continue;
      answers.set(key, answer ?? guess);
      previous.set(key, items.mine(key));
    }
    grid.reopen(keys.filter((key) => !answers.get(key)));
    if (answers.size) undoable.push(previous);
    items.label(answers);
  });
}

function undo(): void {
  const before = undoable.pop();
  if (!before) return;
  const keys = [...before.keys()];
  items.label(before);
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
  items.invalidate();
  grid.repaint();
  byId("regroup").hidden = false;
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

function dropRefusedLabels(): void {
  for (const [address, refusal] of outbox.refused) {
    const [edit, ...later] = outbox.waitingFor(address);
    items.forget((edit?.body.keys ?? []) as string[]);
    showNotice("problem", `A label could not be saved. ${refusal.message}`);
    outbox.discard(address, () => {
      outbox.refused.delete(address);
      for (const laterEdit of later) outbox.add(null, address, laterEdit.body);
    });
  }
}

function saveState(): { text: string; style: string } {
  if (!outbox.edits.length) return { text: "Saved", style: "good" };
  if (outbox.connection === "online") return { text: "Saving …", style: "" };
  const problem = outbox.connection === "offline" ? "Offline" : "Signed out";
  return { text: outbox.atRisk ? problem : `${problem}: your labels are kept on this computer`, style: "warn" };
}

function showSaving(): void {
  dropRefusedLabels();
  const { text, style } = saveState();
  Object.assign(byId("save-state"), { textContent: text, className: `tag ${style}`, hidden: false });
}

const choiceKeys: Bindings = {};
for (const choice of choices) {
  if (choice.key) choiceKeys[choice.key] = () => label(choice.name);
}
bindControls(grid, undo, {
  ...choiceKeys,
  Y: () => label(),
  Backspace: () => label(""),
  G: () => enqueue(load),
  N: () => enqueue(loadNextPage),
  P: () => enqueue(loadPreviousPage),
  ...(document.querySelector("[data-key=R]") ? { R: () => enqueue(retrain) } : {}),
});
document.getElementById("ask")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").showModal());
document.getElementById("ask-not")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").close());
addEventListener("beforeunload", (event) => {
  if (outbox.atRisk) event.preventDefault();
});

for (const choice of [...choices, { name: "", key: "Y", colour: "" }]) {
  const control = button(titleOf(choice.name) || "The model is right", () => label(choice.name || undefined));
  control.prepend(swatch(choice.colour));
  if (choice.key) control.append(" ", element("kbd", {}, choice.key));
  byId("answers").append(control);
}
for (const control of [show, order]) {
  const wanted = new URLSearchParams(location.search).get(control.id);
  if ([...control.options].some((option) => option.value === wanted)) control.value = wanted ?? "";
  control.onchange = () => enqueue(load);
}
jump.onchange = () => {
  const chosen = page.groups[Number(jump.value)];
  const shown = page.groups.filter(({ keys }) => keys.length);
  // The first group of a later page may have begun on an earlier one.
  const mayBeginEarlier = pageCursors.length > 0 && chosen === shown[0];
  if (chosen?.keys.length && !mayBeginEarlier) grid.goToGroup(shown.indexOf(chosen));
  else if (chosen) enqueue(() => load([...pageCursors, chosen.start]));
  jump.value = "";
  grid.focus();
};
grid.onChange = () => {
  const total = page.groups.reduce((sum, { count }) => sum + count, 0);
  const some = total > grid.keys.length ? `${grid.keys.length.toLocaleString("en")} of ` : "";
  byId("selected").textContent = grid.selected.size ? `${grid.selected.size} selected` : some + counted(total, noun);
};
// The delay keeps tiles that only scroll past from being fetched.
grid.onShown = (keys) => {
  clearTimeout(fetchTimer);
  fetchTimer = setTimeout(() => items.load(keys).catch(() => {}), FETCH_DELAY_MS);
};
items.onChange = () => grid.repaint();
outbox.onChange = showSaving;
outbox.onSaved = (edit, answer) => {
  const { gone } = answer as GalleryLabelResult;
  if (gone.length)
    showNotice("problem", `${counted(gone.length, noun)} got no label, as somebody has removed them meanwhile.`);
  items.invalidate(edit.body.keys as string[]);
  items.forget(gone);
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(() => refresh().catch(() => {}), REFRESH_DELAY_MS); // for the count of corrections
};
enqueue(async () => {
  await outbox.load();
  await load();
});
watchModel(finishedVersion());
