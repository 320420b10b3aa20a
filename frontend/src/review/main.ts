/** The review page: the way into the queue, and a wall that settles many findings at once. */
import { refresh } from "../pages/refresh";
import { byId, capitalised, counted, tell } from "../shared/dom";
import { addressOf, answerSpots, type Reply, type Spot, takeSpots } from "../shared/spots";
import type { ShapeClass } from "../viewer/types";
import { bindControls, inTurn } from "../wall/controls";
import { type Face, withScore } from "../wall/tile";
import { Wall } from "../wall/wall";

const BATCH = 42;
const LOOK_AGAIN_MS = 4000;
const { projectId, classes }: { projectId: number; classes: ShapeClass[] } = JSON.parse(
  byId("setup").textContent ?? "",
);
const spots = new Map<string, Spot>();
const outcomes = new Map<string, Face["tag"]>();
const undoable: string[][] = [];
const wall = new Wall(faceOf, { answersStand: true });

function faceOf(key: string): Face | undefined {
  const spot = spots.get(key);
  if (!spot) return undefined;
  const { frame, geometry, slide_name: slideName, proposals } = spot;
  const name = classes.find((each) => each.id === proposals[0]?.class_id)?.name ?? "finding";
  return {
    picture: frame.picture,
    link: frame.link,
    slideName,
    frame,
    geometry,
    caption: withScore(capitalised(name), proposals[0]?.score ?? null),
    tag: outcomes.get(key) ?? { text: "" },
    notes: [spot.reason, slideName],
  };
}

async function load(): Promise<void> {
  const busy = document.querySelector("[data-busy]"); // as it was before asking, when more could still come
  const taken = await takeSpots(projectId, BATCH, true);
  tell("problem");
  spots.clear();
  outcomes.clear();
  undoable.length = 0;
  for (const spot of taken) spots.set(String(spot.id), spot);
  byId("findings").hidden = !taken.length;
  wall.show([{ title: `To settle · ${counted(taken.length, "finding")}`, keys: [...spots.keys()] }]);
  if (!taken.length && busy) setTimeout(() => inTurn(load), LOOK_AGAIN_MS);
}

function mark(keys: string[], tag: Face["tag"]): void {
  for (const key of keys) outcomes.set(key, tag);
  wall.repaint();
}

function reopen(keys: string[]): void {
  mark(keys, { text: "" });
  wall.reopen(keys);
}

async function send(keys: string[], reply: Reply): Promise<void> {
  await answerSpots(projectId, keys.map(Number), reply);
  tell("problem");
  refresh().catch(() => {});
}

function answer(reply: Reply, tag: Face["tag"]): void {
  const keys = wall.answer();
  if (!keys.length) return;
  mark(keys, { text: "Saving" });
  inTurn(
    async () => {
      await send(keys, reply);
      undoable.push(keys);
      mark(keys, tag);
    },
    () => reopen(keys),
  );
}

function answerAs({ id, name, colour, is_target }: ShapeClass): void {
  answer({ answer: is_target ? "accept" : "reject", class_id: id }, { text: capitalised(name), colour });
}

async function undo(): Promise<void> {
  const keys = undoable.at(-1);
  if (!keys) return;
  await send(keys, { answer: "undo" });
  undoable.pop();
  reopen(keys);
  wall.moveToKey(keys[0]);
}

async function goToNextSpot(): Promise<void> {
  const [spot] = await takeSpots(projectId);
  if (!spot) throw new Error("Your colleagues have the remaining spots.");
  location.assign(addressOf(spot));
}

bindControls(wall, undo, {
  ...Object.fromEntries(classes.filter((each) => each.key).map((each) => [each.key, () => answerAs(each)])),
  Y: () => answer({ answer: "accept" }, { text: "Accepted", style: "done" }),
  X: () => answer({ answer: "reject" }, { text: "Rejected", style: "failed" }),
  S: () => answer({ answer: "skip" }, { text: "Skipped" }),
  N: () => inTurn(load),
  Q: () => inTurn(goToNextSpot),
});
const really = byId<HTMLSelectElement>("really");
really.append(new Option("It is really …", ""), ...classes.map((each) => new Option(each.name, String(each.id))));
really.onchange = () => {
  const picked = classes.find((each) => String(each.id) === really.value);
  if (picked) answerAs(picked);
  really.value = "";
  wall.focus();
};
wall.onChange = () => {
  byId("selected").textContent = wall.selected.size ? `${wall.selected.size} selected` : `${wall.waiting} to go`;
  byId("more").classList.toggle("primary", !wall.waiting);
};
inTurn(load);
