/** The review page: a link into the queue, and a grid in which many findings are accepted or rejected at once. */

import type { ReviewAnswer, ShapeClass } from "../shared/apiTypes";
import { byId, capitalised, counted, showNotice } from "../shared/dom";
import { bindControls, enqueue } from "../shared/grid/controls";
import { ThumbnailGrid } from "../shared/grid/thumbnailGrid";
import { type TileContent, withScore } from "../shared/grid/tile";
import type { Bindings } from "../shared/keys";
import { refresh } from "../shared/refresh";
import { addressOf, ReviewQueue, whyEmpty } from "../shared/reviewQueue";
import { readSetup } from "../shared/setup";
import { ReviewBoard } from "./board";

const RELOAD_MS = 4000;
const CATCH_UP_MS = 5000;
const TAG_STYLES: Record<string, string> = { Accepted: "done", Rejected: "failed", "Not saved yet": "warn" };
const { projectId, classes } = readSetup<{ projectId: number; classes: ShapeClass[] }>();
const queue = new ReviewQueue(projectId, document.body.dataset.user ?? "");
const board = new ReviewBoard(queue);
const grid = new ThumbnailGrid(contentOf, { answerOnce: true });

function classOf(id: number | null | undefined): ShapeClass | undefined {
  return classes.find((shapeClass) => shapeClass.id === id);
}

function contentOf(key: string): TileContent | undefined {
  const item = board.items.get(Number(key));
  if (!item) return undefined;
  const { frame, geometry, slide_name: slideName, proposals } = item;
  const name = classOf(proposals[0]?.class_id)?.name ?? "finding";
  const text = capitalised(board.status(item.id));
  const style = TAG_STYLES[text];
  return {
    picture: frame.picture,
    link: frame.link,
    slideName,
    frame,
    geometry,
    caption: withScore(capitalised(name), proposals[0]?.score ?? null),
    tag: { text, style, colour: style ? undefined : classOf(item.outcome_class_id)?.colour },
    notes: [item.reason, slideName],
  };
}

function render(): void {
  showNotice("problem", board.problem);
  grid.reopen(board.openIds.map(String));
  grid.repaint();
}

async function load(): Promise<void> {
  // Read before the request, because a job that ends meanwhile may still add findings.
  const busy = document.querySelector("[data-busy]");
  await board.load();
  const keys = [...board.items.keys()].map(String);
  byId("findings").hidden = !keys.length;
  grid.show([{ title: `To settle · ${counted(keys.length, "finding")}`, keys }]);
  render();
  if (!keys.length && busy) setTimeout(() => enqueue(load), RELOAD_MS);
}

function catchUp(): void {
  if (!document.hidden) board.refresh().catch(() => {});
}

function answer(reply: ReviewAnswer): void {
  const keys = grid.answer();
  if (keys.length) void board.answer(keys.map(Number), reply);
}

function answerAs({ id, is_target }: ShapeClass): void {
  answer({ answer: is_target ? "accept" : "reject", class_id: id });
}

function undo(): void {
  void board.undo().then(([first]) => {
    if (first) grid.moveToKey(String(first));
  });
}

async function openNextItem(): Promise<void> {
  await queue.outbox.flush();
  const taken = await queue.take();
  if (!taken.spots[0]) throw new Error(whyEmpty(taken));
  location.assign(addressOf(taken.spots[0]));
}

const classKeys: Bindings = {};
for (const shapeClass of classes) {
  if (shapeClass.key) classKeys[shapeClass.key] = () => answerAs(shapeClass);
}
bindControls(grid, undo, {
  ...classKeys,
  Y: () => answer({ answer: "accept" }),
  X: () => answer({ answer: "reject" }),
  S: () => answer({ answer: "skip" }),
  N: () => enqueue(load),
  Q: () => enqueue(openNextItem),
});
const classChoice = byId<HTMLSelectElement>("really");
const classOptions = classes.map(({ id, name }) => new Option(name, String(id)));
classChoice.append(new Option("It is really …", ""), ...classOptions);
classChoice.onchange = () => {
  const picked = classOf(Number(classChoice.value));
  if (picked) answerAs(picked);
  classChoice.value = "";
  grid.focus();
};
grid.onChange = () => {
  const waiting = board.openIds.length;
  byId("selected").textContent = grid.selected.size ? `${grid.selected.size} selected` : `${waiting} to go`;
  byId("more").classList.toggle("primary", !waiting);
};
board.onChange = render;
board.onReceipt = () => refresh().catch(() => {});
setInterval(catchUp, CATCH_UP_MS);
document.addEventListener("visibilitychange", catchUp);
addEventListener("beforeunload", (event) => {
  if (queue.outbox.atRisk) event.preventDefault();
});
enqueue(() => queue.resume());
enqueue(load);
