/** The review page: a link into the queue, and a grid in which many findings are accepted or rejected at once. */

import type { ReviewAnswer, ReviewItem, ShapeClass } from "../shared/apiTypes";
import { byId, capitalised, counted, showNotice } from "../shared/dom";
import { bindControls, enqueue } from "../shared/grid/controls";
import { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import { type TileContent, withScore } from "../shared/grid/tile";
import type { Bindings } from "../shared/keys";
import { refresh } from "../shared/refresh";
import { addressOf, answerReviewItems, takeReviewItems } from "../shared/reviewQueue";
import { readSetup } from "../shared/setup";

const BATCH_SIZE = 42;
const RELOAD_MS = 4000;
const { projectId, classes } = readSetup<{ projectId: number; classes: ShapeClass[] }>();
const items = new Map<string, ReviewItem>();
const outcomes = new Map<string, TileContent["tag"]>();
const undoable: string[][] = [];
const grid = new ThumbnailGrid(contentOf, { answerOnce: true });

function contentOf(key: string): TileContent | undefined {
  const item = items.get(key);
  if (!item) return undefined;
  const { frame, geometry, slide_name: slideName, proposals } = item;
  const name = classes.find((shapeClass) => shapeClass.id === proposals[0]?.class_id)?.name ?? "finding";
  return {
    picture: frame.picture,
    link: frame.link,
    slideName,
    frame,
    geometry,
    caption: withScore(capitalised(name), proposals[0]?.score ?? null),
    tag: outcomes.get(key) ?? { text: "" },
    notes: [item.reason, slideName],
  };
}

async function load(): Promise<void> {
  // Read before the request, because a job that ends meanwhile may still add findings.
  const busy = document.querySelector("[data-busy]");
  const taken = await takeReviewItems(projectId, BATCH_SIZE, true);
  showNotice("problem");
  items.clear();
  outcomes.clear();
  undoable.length = 0;
  for (const item of taken) items.set(String(item.id), item);
  byId("findings").hidden = !taken.length;
  grid.show([{ title: `To settle · ${counted(taken.length, "finding")}`, keys: [...items.keys()] }]);
  if (!taken.length && busy) setTimeout(() => enqueue(load), RELOAD_MS);
}

function mark(keys: string[], tag: TileContent["tag"]): void {
  for (const key of keys) outcomes.set(key, tag);
  grid.repaint();
}

function reopen(keys: string[]): void {
  mark(keys, { text: "" });
  grid.reopen(keys);
}

async function send(keys: string[], reply: ReviewAnswer): Promise<void> {
  await answerReviewItems(projectId, keys.map(Number), reply);
  showNotice("problem");
  refresh().catch(() => {});
}

function answer(reply: ReviewAnswer, tag: TileContent["tag"]): void {
  const keys = grid.answer();
  if (!keys.length) return;
  mark(keys, { text: "Saving" });
  enqueue(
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
  grid.moveToKey(keys[0]);
}

async function openNextItem(): Promise<void> {
  const [item] = await takeReviewItems(projectId);
  if (!item) throw new Error("Your colleagues have the remaining spots.");
  location.assign(addressOf(item));
}

const classKeys: Bindings = {};
for (const shapeClass of classes) {
  if (shapeClass.key) classKeys[shapeClass.key] = () => answerAs(shapeClass);
}
bindControls(grid, undo, {
  ...classKeys,
  Y: () => answer({ answer: "accept" }, { text: "Accepted", style: "done" }),
  X: () => answer({ answer: "reject" }, { text: "Rejected", style: "failed" }),
  S: () => answer({ answer: "skip" }, { text: "Skipped" }),
  N: () => enqueue(load),
  Q: () => enqueue(openNextItem),
});
const classChoice = byId<HTMLSelectElement>("really");
const classOptions = classes.map(({ id, name }) => new Option(name, String(id)));
classChoice.append(new Option("It is really …", ""), ...classOptions);
classChoice.onchange = () => {
  const picked = classes.find((shapeClass) => String(shapeClass.id) === classChoice.value);
  if (picked) answerAs(picked);
  classChoice.value = "";
  grid.focus();
};
grid.onChange = () => {
  byId("selected").textContent = grid.selected.size ? `${grid.selected.size} selected` : `${grid.waiting} to go`;
  byId("more").classList.toggle("primary", !grid.waiting);
};
enqueue(load);
