/** The gallery: one key gives the marked object or image its label, and moves on. */
import { refresh } from "../pages/refresh";
import { api } from "../shared/api";
import { button, byId, counted, element, tell } from "../shared/dom";
import { ownLabels } from "../shared/ownOutbox";
import { bindControls, inTurn } from "../wall/controls";
import { swatch } from "../wall/tile";
import { Wall } from "../wall/wall";
import { type Choice, faceOf, titleOf } from "./face";
import { Items } from "./items";

interface Part {
  groups: { name: string; count: number; start: string; keys: string[] }[];
  next: string | null;
}

const REST_MS = 60;
const WATCH_MS = 300;
const PAUSE_MS = 2000;
const { projectId, choices, noun, method }: { projectId: number; choices: Choice[]; noun: string; method: string } =
  JSON.parse(byId("setup").textContent ?? "");
const url = `/api/projects/${projectId}/gallery/`;
const show = byId<HTMLSelectElement>("show");
const order = byId<HTMLSelectElement>("order");
const jump = byId<HTMLSelectElement>("jump");
const outbox = ownLabels();
const items = new Items(url, outbox);
const wall = new Wall((key) => {
  const item = items.get(key);
  return item && faceOf(item, items.mine(key), choices);
});
/** For each answer, what she had said of its things before. */
const undoable: Map<string, string>[] = [];
let resting: ReturnType<typeof setTimeout> | undefined;
let pausing: ReturnType<typeof setTimeout> | undefined;
let workedSinceRound = false;
let part: Part = { groups: [], next: null };
let trail: string[] = [];

/** Shows the part that begins at the last of these places, or else the first part. */
async function load(places: string[] = [], unasked = false): Promise<void> {
  await outbox.flush();
  const query = new URLSearchParams({ show: show.value, order: order.value });
  history.replaceState(null, "", `?${query}`);
  if (places.length) query.set("after", places.at(-1) ?? "");
  const loaded = await api<Part>("GET", `${url}?${query}`);
  if (unasked && isAtWork()) return offerToRegroup();
  [part, trail] = [loaded, places];
  const { groups } = part;
  const unnamed = { unsure: "Least sure first", label: "No label" }[order.value] ?? "Not classified";
  const titled = groups.map(({ name, count, keys }) => ({
    keys,
    title: `${titleOf(name) || unnamed} · ${counted(count, noun)}`,
  }));
  jump.replaceChildren(new Option("Go to …", ""), ...titled.map(({ title }, at) => new Option(title, String(at))));
  jump.hidden = groups.length < 2;
  [byId("nothing").hidden, byId("things").hidden, byId("regroup").hidden] = [groups.length > 0, !groups.length, true];
  for (const text of byId("nothing").querySelectorAll("p"))
    text.hidden = !text.dataset.show === (show.value === "open");
  items.outdate();
  undoable.length = 0;
  [byId("earlier").hidden, byId("later").hidden] = [!trail.length, !part.next];
  wall.show(titled.filter(({ keys }) => keys.length));
}

/** Without an answer, each gets the model's. */
function label(answer?: string): void {
  const keys = wall.answer();
  if (!keys.length) return;
  workedSinceRound = true;
  inTurn(async () => {
    await items.load(keys.filter((key) => !items.get(key))).catch(() => {}); // to know what an undo goes back to
    const answers = new Map(keys.map((key) => [key, answer ?? items.get(key)?.guess ?? ""]));
    for (const [key, each] of answers) if (!each && answer === undefined) answers.delete(key);
    wall.reopen(keys.filter((key) => !answers.get(key)));
    if (answers.size) undoable.push(new Map([...answers.keys()].map((key) => [key, items.mine(key)])));
    items.label(answers);
  });
}

function undo(): void {
  const before = undoable.pop();
  if (!before) return;
  const keys = [...before.keys()];
  items.label(before);
  wall.reopen(keys);
  wall.moveToKey(keys[0]);
}

async function retrain(): Promise<void> {
  await outbox.flush();
  await api("POST", `/api/projects/${projectId}/rounds/`, { preset: "quick", method });
  tell("problem");
  workedSinceRound = false;
  await refresh();
}

const isAtWork = () => workedSinceRound || wall.selected.size > 0;

function offerToRegroup(): void {
  items.outdate();
  wall.repaint();
  byId("regroup").hidden = false;
}

/** The newest version, once it has been through all slides. A round that is merely due changes nothing yet. */
function finishedVersion(): string | undefined {
  const { version, busy } = byId("model").dataset;
  return busy === "" ? undefined : version;
}

/** New answers show on the tiles at once, but the tiles change places only if she is not in the middle of them. */
function watchModel(seen?: string): void {
  const version = finishedVersion() ?? seen;
  if (version !== seen && isAtWork()) offerToRegroup();
  else if (version !== seen) inTurn(() => load([], true));
  setTimeout(() => watchModel(version), WATCH_MS);
}

function showSaving(): void {
  for (const [address, refusal] of outbox.refused) {
    const [edit, ...later] = outbox.waitingFor(address);
    items.forget((edit?.body.keys ?? []) as string[]);
    tell("problem", `A label could not be saved. ${refusal.message}`);
    outbox.discard(address, () => {
      outbox.refused.delete(address);
      for (const each of later) outbox.add(null, address, each.body);
    });
  }
  const kept = { online: "Saving …", offline: "Offline", "signed-out": "Signed out" }[outbox.connection];
  const waiting =
    outbox.connection === "online" || outbox.atRisk ? kept : `${kept}: your labels are kept on this computer`;
  const style = !outbox.edits.length ? "good" : outbox.connection === "online" ? "" : "warn";
  const textContent = outbox.edits.length ? waiting : "Saved";
  Object.assign(byId("save-state"), { textContent, className: `tag ${style}`, hidden: false });
}

bindControls(wall, undo, {
  ...Object.fromEntries(choices.filter((each) => each.key).map((each) => [each.key, () => label(each.name)])),
  Y: () => label(),
  Backspace: () => label(""),
  G: () => inTurn(load),
  N: () => inTurn(() => part.next && load([...trail, part.next])),
  P: () => inTurn(() => trail.length && load(trail.slice(0, -1))),
  ...(document.querySelector("[data-key=R]") ? { R: () => inTurn(retrain) } : {}),
});
document.getElementById("ask")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").showModal());
document.getElementById("ask-not")?.addEventListener("click", () => byId<HTMLDialogElement>("asking").close());
addEventListener("beforeunload", (event) => outbox.atRisk && event.preventDefault());

for (const choice of [...choices, { name: "", key: "Y", colour: "" }]) {
  const control = button(titleOf(choice.name) || "The model is right", () => label(choice.name || undefined));
  control.prepend(swatch(choice.colour));
  if (choice.key) control.append(" ", element("kbd", {}, choice.key));
  byId("answers").append(control);
}
for (const control of [show, order]) {
  const wanted = new URLSearchParams(location.search).get(control.id);
  if ([...control.options].some((each) => each.value === wanted)) control.value = wanted ?? "";
  control.onchange = () => inTurn(load);
}
jump.onchange = () => {
  const chosen = part.groups[Number(jump.value)];
  const shown = part.groups.filter(({ keys }) => keys.length);
  // The first group of a later part may have begun in an earlier one.
  if (chosen?.keys.length && !(trail.length && chosen === shown[0])) wall.goToGroup(shown.indexOf(chosen));
  else if (chosen) inTurn(() => load([...trail, chosen.start]));
  jump.value = "";
  wall.focus();
};
wall.onChange = () => {
  const total = part.groups.reduce((sum, { count }) => sum + count, 0);
  const some = total > wall.keys.length ? `${wall.keys.length.toLocaleString("en")} of ` : "";
  byId("selected").textContent = wall.selected.size ? `${wall.selected.size} selected` : some + counted(total, noun);
};
// What merely flies past while she scrolls is not fetched.
wall.onShown = (keys) => {
  clearTimeout(resting);
  resting = setTimeout(() => items.load(keys).catch(() => {}), REST_MS);
};
items.onChange = () => wall.repaint();
outbox.onChange = showSaving;
outbox.onSaved = (edit, answer) => {
  const { gone } = answer as { gone: string[] };
  if (gone.length)
    tell("problem", `${counted(gone.length, noun)} got no label, as somebody has removed them meanwhile.`);
  items.outdate(edit.body.keys as string[]);
  items.forget(gone);
  clearTimeout(pausing);
  pausing = setTimeout(() => refresh().catch(() => {}), PAUSE_MS); // for the count of corrections
};
inTurn(() => outbox.load().then(() => load()));
watchModel(finishedVersion());
