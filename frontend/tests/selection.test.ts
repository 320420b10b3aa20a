import { expect, test } from "vitest";
import { titleOf } from "../src/shared/drawing/selection";
import { box, DEBRIS, openViewer, RING, SCHIZONT, theirShape } from "./viewerRig";

const inView = () => true;

function withClickedRing() {
  const viewer = openViewer();
  viewer.shapes.receive([theirShape()]);
  viewer.selection.choose("theirs");
  return viewer;
}

test("the next class does not rename the outline that she has just drawn", () => {
  const { shapes, selection, classes, waiting } = openViewer();
  selection.follow(shapes.create({ kind: "outline", class_id: RING.id, geometry: box(0, 0, 9, 9) }));
  selection.pickClass(DEBRIS, inView);
  expect([waiting().length, selection.shape?.class_id, classes.active]).toEqual([1, RING.id, DEBRIS]);
});

test("nor a clicked shape once it is out of view, or she has taken a tool", () => {
  const { selection, waiting } = withClickedRing();
  selection.pickClass(DEBRIS, () => false);
  selection.release();
  selection.pickClass(SCHIZONT, inView);
  expect(waiting()).toEqual([]);
});

test("a clicked shape gets the class, and is said to have it only once the server has stored it", async () => {
  const { selection, said, store } = withClickedRing();
  selection.pickClass(SCHIZONT, inView);
  expect(said).toEqual(["The change to schizont is waiting to be saved …"]);
  expect(selection.about).toContain("Waiting to be saved");
  await store();
  expect(said.at(-1)).toBe("The shape is now schizont.");
  expect(selection.about).toBe("Drawn by colleague; changed by annotator.");
});

test("outvoted, she is told so, and can still join the majority", async () => {
  const { selection, said, store, waiting } = withClickedRing();
  selection.reclassify(SCHIZONT.id);
  await store({ class_id: RING.id });
  expect(said.at(-1)).toBe("Your label schizont is counted, but others outvote it. The shape stays ring.");
  expect(selection.shape?.class_id).toBe(RING.id);
  expect(selection.about).toContain("Your label schizont is outvoted.");
  selection.reclassify(RING.id);
  expect(waiting()).toMatchObject([{ class_id: RING.id, opinion: "given" }]);
  await store();
  expect(selection.about).not.toContain("outvoted");
});

test("undoing an outvoted label takes it back", async () => {
  const { selection, shapes, store, waiting } = withClickedRing();
  selection.reclassify(SCHIZONT.id);
  await store({ class_id: RING.id });
  shapes.undo();
  expect(waiting()).toMatchObject([{ class_id: RING.id, opinion: "undone" }]);
  await store();
  expect(selection.about).not.toContain("outvoted");
});

test("a tie is called a tie", async () => {
  const { selection, classes, said, store } = withClickedRing();
  selection.reclassify(SCHIZONT.id);
  await store({ tied: [RING.id, SCHIZONT.id] });
  expect(said.at(-1)).toBe("The shape is now disputed between ring and schizont.");
  expect(titleOf(selection.shape, classes, { mpp: null })).toBe("Disputed between ring and schizont, 100 px²");
});

test("picking the class that a shape has stores nothing", () => {
  const { selection, waiting } = withClickedRing();
  selection.pickClass(RING, inView);
  expect(waiting()).toEqual([]);
});

test("a deletion that is undone before it is saved is never reported as done", async () => {
  const { selection, shapes, said, store } = withClickedRing();
  selection.remove();
  shapes.undo();
  await store();
  await store();
  expect(said).toEqual(["The deletion is waiting to be saved …", "The shape is now ring."]);
});

test("a point names its plane", () => {
  const point = theirShape({ kind: "point", geometry: { type: "Point", coordinates: [1, 1] }, plane: 2 });
  expect(titleOf(point, openViewer().classes, { mpp: 1 })).toBe("Ring, on plane 3");
});
