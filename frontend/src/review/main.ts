/** The review page: the way into the queue, and the gallery that settles many findings at once. */
import "../styles/review.css";
import { refresh } from "../pages/refresh";
import { byId, capitalised } from "../shared/dom";
import { addressOf, answerSpots, type Reply, takeSpots } from "../shared/spots";
import { type Bindings, nameOf } from "../viewer/keys";
import type { ShapeClass } from "../viewer/types";
import { Grid, Tile } from "./tiles";

const BATCH = 42;
const LOOK_AGAIN_MS = 4000;
const { projectId, classes }: { projectId: number; classes: ShapeClass[] } = JSON.parse(
  byId("setup").textContent ?? "",
);
const grid = new Grid(byId("tiles"));
const answered: Tile[][] = [];
let requests = Promise.resolve();

/** One after another, so that an undo never overtakes its answer. */
function inTurn(request: () => Promise<unknown>, failed: () => void = () => {}): void {
  requests = requests.then(request).then(
    () => {
      byId("problem").hidden = true;
    },
    (error: Error) => {
      Object.assign(byId("problem"), { textContent: error.message, hidden: false });
      failed();
    },
  );
}

function load(): void {
  inTurn(async () => {
    const spots = await takeSpots(projectId, BATCH, true);
    const name = (id?: number) => capitalised(classes.find((each) => each.id === id)?.name ?? "finding");
    grid.show(spots.map((spot) => new Tile(spot, name(spot.proposals[0]?.class_id))));
    answered.length = 0;
    byId("gallery").hidden = !spots.length;
    if (!spots.length && document.querySelector("[data-busy]")) setTimeout(load, LOOK_AGAIN_MS);
  });
}

function send(tiles: Tile[], reply: Reply): Promise<unknown> {
  const ids = tiles.map((tile) => tile.spot.id);
  return answerSpots(projectId, ids, reply).then(() => void refresh().catch(() => {}));
}

function answer(reply: Reply, text: string, style = ""): void {
  const [tiles, singly] = [grid.meant, !grid.selected.length];
  if (!tiles[0]) return;
  for (const tile of tiles) tile.settle("Saving");
  // After a selection, a second key press must not settle whichever tile happens to have the focus.
  if (singly) grid.moveOnFrom(tiles[0]);
  else (document.activeElement as HTMLElement).blur();
  const show = (outcome: string) => {
    for (const tile of tiles) tile.settle(outcome, style);
    grid.onSelect();
  };
  inTurn(
    async () => {
      await send(tiles, reply);
      answered.push(tiles);
      show(text);
    },
    () => show(""),
  );
}

function undo(): void {
  inTurn(async () => {
    const tiles = answered.at(-1) ?? [];
    if (tiles.length) await send(tiles, { answer: "undo" });
    for (const tile of answered.pop() ?? []) tile.settle("");
    grid.onSelect();
  });
}

function answerAs(picked: ShapeClass): void {
  answer({ answer: picked.is_target ? "accept" : "reject", class_id: picked.id }, capitalised(picked.name), "done");
}

const bindings: Bindings = {
  ...Object.fromEntries(classes.filter((each) => each.key).map((each) => [each.key, () => answerAs(each)])),
  A: () => grid.selectAll(),
  Escape: () => grid.selectAll(false),
  Y: () => answer({ answer: "accept" }, "Accepted", "done"),
  X: () => answer({ answer: "reject" }, "Rejected", "failed"),
  S: () => answer({ answer: "skip" }, "Skipped"),
  U: undo,
  "Ctrl+Z": undo,
  D: () => byId("tiles").classList.toggle("plain"),
  N: load,
  ArrowLeft: () => grid.move(-1, 0),
  ArrowRight: () => grid.move(1, 0),
  ArrowUp: () => grid.move(0, -1),
  ArrowDown: () => grid.move(0, 1),
};
addEventListener("keydown", (event) => {
  const action = bindings[nameOf(event)];
  if (!action || byId("gallery").hidden || (event.target as Element).matches("select") || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
addEventListener("click", ({ target }) => {
  const pressed = (target as Element).closest<HTMLElement>("button");
  bindings[pressed?.dataset.key ?? ""]?.();
  if (pressed?.id !== "next-spot") return;
  inTurn(async () => {
    const [spot] = await takeSpots(projectId);
    if (!spot) throw new Error("Your colleagues have the remaining spots.");
    location.assign(addressOf(spot));
  });
});

const really = byId<HTMLSelectElement>("really");
really.append(new Option("It is really …", ""), ...classes.map((each) => new Option(each.name, String(each.id))));
really.onchange = () => {
  const picked = classes.find((each) => String(each.id) === really.value);
  if (picked) answerAs(picked);
  really.value = "";
  really.blur();
};
grid.onSelect = () => {
  byId("selected").textContent = `${grid.selected.length} selected, ${grid.open.length} to go`;
  byId("more").classList.toggle("primary", !grid.open.length);
};
load();
