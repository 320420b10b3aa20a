/** The gallery: one key gives the marked object or image its label, and moves on. */
import "../styles/gallery.css";
import { refresh } from "../pages/refresh";
import { api } from "../shared/api";
import { button, byId, counted, element } from "../shared/dom";
import { ownLabels } from "../shared/ownOutbox";
import { type Bindings, nameOf } from "../viewer/keys";
import { Items } from "./items";
import { type Choice, fillTile, swatch, titleOf } from "./tile";
import { Wall } from "./wall";

interface Part {
  groups: { name: string; count: number; start: string; keys: string[] }[];
  next: string | null;
}

const REST_MS = 60;
const WATCH_MS = 300;
const { projectId, choices, noun, method }: { projectId: number; choices: Choice[]; noun: string; method: string } =
  JSON.parse(byId("setup").textContent ?? "");
const url = `/api/projects/${projectId}/gallery/`;
const show = byId<HTMLSelectElement>("show");
const order = byId<HTMLSelectElement>("order");
const jump = byId<HTMLSelectElement>("jump");
const outbox = ownLabels();
const items = new Items(url, outbox);
const wall = new Wall(byId("wall"), (tile, key) => {
  const item = items.get(key);
  if (item) fillTile(tile, item, items.mine(key), choices);
});
const undoable: { cursor: number; before: Map<string, string> }[] = [];
let turn = Promise.resolve();
let resting: ReturnType<typeof setTimeout> | undefined;
let workedSinceRound = false;
let part: Part = { groups: [], next: null };
let trail: string[] = [];

function tell(...content: (Node | string)[]): void {
  byId("problem").replaceChildren(...content);
  byId("problem").hidden = !content.length;
}

/** One after another, so that an undo never overtakes its label. */
function inTurn(work: () => unknown): void {
  turn = turn
    .then(() => work())
    .then(
      () => {},
      (error: Error) => tell(error.message),
    );
}

/** Shows the part that begins at the last of these places, or else the first part. */
async function load(places: string[] = []): Promise<void> {
  await outbox.flush();
  const query = new URLSearchParams({ show: show.value, order: order.value });
  history.replaceState(null, "", `?${query}`);
  if (places.length) query.set("after", places.at(-1) ?? "");
  part = await api<Part>("GET", `${url}?${query}`);
  trail = places;
  const { groups } = part;
  const unnamed = { unsure: "Least sure first", label: "No label" }[order.value] ?? "Not classified";
  const titled = groups.map(({ name, count, keys }) => ({
    keys,
    title: `${titleOf(name) || unnamed} · ${counted(count, noun)}`,
  }));
  jump.replaceChildren(new Option("Go to …", ""), ...titled.map(({ title }, at) => new Option(title, String(at))));
  jump.hidden = groups.length < 2;
  [byId("nothing").hidden, byId("wall").hidden, byId("regroup").hidden] = [groups.length > 0, !groups.length, true];
  for (const text of byId("nothing").querySelectorAll("p"))
    text.hidden = !text.dataset.show === (show.value === "open");
  items.outdate();
  undoable.length = 0;
  [byId("earlier").hidden, byId("later").hidden] = [!trail.length, !part.next];
  wall.show(titled.filter(({ keys }) => keys.length));
  byId("wall").focus({ preventScroll: true });
}

/** Without an answer, each gets the model's. */
function label(answer?: string): void {
  const meant = wall.meant;
  const [cursor, keys] = [meant[0] ?? 0, meant.map((index) => wall.keys[index] ?? "")];
  if (!keys.length) return;
  workedSinceRound = true;
  wall.selectNone();
  wall.moveTo((meant.at(-1) ?? 0) + 1);
  inTurn(async () => {
    await items.load(keys.filter((key) => !items.get(key))).catch(() => {}); // to know what an undo goes back to
    const answers = new Map(keys.map((key) => [key, answer ?? items.get(key)?.guess ?? ""]));
    for (const [key, each] of answers) if (!each && answer === undefined) answers.delete(key);
    undoable.push({ cursor, before: new Map([...answers.keys()].map((key) => [key, items.mine(key)])) });
    items.label(answers);
  });
}

function undo(): void {
  const last = undoable.pop();
  if (!last) return;
  items.label(last.before);
  wall.moveTo(last.cursor);
}

async function retrain(): Promise<void> {
  await outbox.flush();
  await api("POST", `/api/projects/${projectId}/rounds/`, { preset: "quick", method });
  tell();
  workedSinceRound = false;
  await refresh();
}

/** New answers show on the tiles at once, but the tiles change places only if she is not in the middle of them. */
function watchModel(seen: string): void {
  const { version = "", busy } = byId("model").dataset;
  const arrived = busy === undefined && version !== seen;
  if (arrived && (workedSinceRound || wall.selected.size)) {
    items.outdate();
    wall.repaint();
    byId("regroup").hidden = false;
  } else if (arrived) inTurn(load);
  setTimeout(() => watchModel(arrived ? version : seen), WATCH_MS);
}

function showSaving(): void {
  for (const [address, refusal] of outbox.refused) {
    const [edit, ...later] = outbox.waitingFor(address);
    items.forget((edit?.body.keys ?? []) as string[]);
    tell(`A label could not be saved. ${refusal.message}`);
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

const bindings: Bindings = {
  ...Object.fromEntries(choices.filter((each) => each.key).map((each) => [each.key, () => label(each.name)])),
  Y: () => label(),
  Backspace: () => label(""),
  U: () => inTurn(undo),
  "Ctrl+Z": () => inTurn(undo),
  A: () => wall.selectInView(),
  Escape: () => wall.selectNone(),
  " ": () => wall.toggle(),
  Enter: () => byId("wall").querySelector<HTMLElement>(".cursor .open")?.click(),
  D: () => byId("wall").classList.toggle("plain"),
  "+": () => wall.zoom(1.25),
  "-": () => wall.zoom(0.8),
  G: () => inTurn(load),
  N: () => inTurn(() => part.next && load([...trail, part.next])),
  P: () => inTurn(() => trail.length && load(trail.slice(0, -1))),
  ...(document.querySelector("[data-key=R]") ? { R: () => inTurn(retrain) } : {}),
};
const ARROWS: Record<string, [number, 0 | 1 | -1]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
addEventListener("keydown", (event) => {
  const [target, arrow, action] = [event.target as Element, ARROWS[event.key], bindings[nameOf(event)]];
  const pressing = target.matches("button, a") && [" ", "Enter"].includes(event.key);
  if (!(arrow || action) || pressing || event.altKey || target.closest("select, dialog")) return;
  event.preventDefault();
  if (arrow) wall.move(...arrow, event.shiftKey);
  else if (!event.repeat) action?.();
});
addEventListener("click", ({ target, detail }) => {
  const pressed = (target as Element).closest<HTMLElement>("button");
  bindings[pressed?.dataset.key ?? ""]?.();
  if (pressed?.id === "ask") byId<HTMLDialogElement>("asking").showModal();
  else if (pressed?.id === "ask-not") byId<HTMLDialogElement>("asking").close();
  else if (pressed && detail && !pressed.closest("dialog")) byId("wall").focus({ preventScroll: true });
});
addEventListener("beforeunload", (event) => outbox.atRisk && event.preventDefault());

for (const choice of [...choices, { name: "", key: "Y", colour: "" }]) {
  const control = button(titleOf(choice.name) || "The model is right", () => label(choice.name || undefined));
  control.prepend(swatch(choice));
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
  byId("wall").focus({ preventScroll: true });
};
wall.onSelect = () => {
  const total = part.groups.reduce((sum, { count }) => sum + count, 0);
  byId("select-none").hidden = !wall.selected.size;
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
  if (gone.length) tell(`${counted(gone.length, noun)} got no label, as somebody has removed them meanwhile.`);
  items.outdate(edit.body.keys as string[]);
  items.forget(gone);
};
inTurn(() => outbox.load().then(() => load()));
watchModel(byId("model").dataset.busy === undefined ? (byId("model").dataset.version ?? "") : "");
