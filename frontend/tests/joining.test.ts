import { expect, test } from "vitest";
import type { Shape } from "../src/shared/apiTypes";
import { openDrawing, ownShape } from "./drawingRig";
import { box, DEBRIS, theirShape } from "./viewerRig";

const LEFT = { id: "left", geometry: box(0, 0, 20, 10) };
const RIGHT = { id: "right", geometry: box(30, 0, 40, 10) };
const BRIDGE = box(15, 0, 35, 10);

function bridged(stored: Shape[], options = {}) {
  const drawing = openDrawing(options);
  drawing.shapes.receive(stored);
  drawing.editor.draw(BRIDGE, "new", "outline");
  return drawing;
}

test("a stroke across two of her outlines makes them one, and one undo parts them", () => {
  const { shapes, sizes, selection } = bridged([ownShape(LEFT), ownShape(RIGHT)]);
  expect(sizes()).toEqual([400]);
  expect(selection.shape?.id).toBe("left");
  shapes.undo();
  expect(sizes()).toEqual([200, 100]);
  expect(shapes.canUndo).toBe(false);
});

test.each([
  ["another class", { class_id: DEBRIS.id }],
  ["another plane", { plane: 2 }],
  ["a box", { kind: "box" }],
  ["a disputed outline", { tied: [2, 3] }],
] as [string, Partial<Shape>][])("a stroke does not join %s", (_, fields) => {
  expect(bridged([ownShape({ ...LEFT, ...fields })]).sizes()).toEqual([200, 200]);
});

test("outlines that only share an edge stay two", () => {
  expect(bridged([ownShape({ geometry: box(0, 0, 15, 10) })]).sizes()).toEqual([150, 200]);
});

test("where objects are counted, only Shift or a brush that starts inside joins", () => {
  const { editor, sizes } = bridged([ownShape(LEFT)], { marksObjects: true });
  expect(sizes()).toEqual([200, 200]);
  editor.draw(box(30, 0, 45, 10), "add", "outline");
  editor.draw(box(0, 5, 20, 15), "new", "outline", [2, 7]);
  expect(sizes()).toEqual([300, 300]);
});

test("a colleague's outline takes in hers, and is never deleted itself", () => {
  const mixed = bridged([ownShape(LEFT), theirShape(RIGHT)]);
  expect(mixed.live().map(({ id, author }) => [id, author])).toEqual([["right", "colleague"]]);
  expect(mixed.sizes()).toEqual([400]);
  expect(bridged([theirShape(LEFT), theirShape(RIGHT)]).sizes()).toEqual([350, 100]);
  expect(bridged([theirShape(LEFT), ownShape({ ...RIGHT, origin: "imported" })]).sizes()).toEqual([350, 100]);
});

test("what came from the preview stays marked so", () => {
  const { live } = bridged([ownShape(LEFT), ownShape({ ...RIGHT, origin: "preview" })]);
  expect(live().map(({ origin }) => origin)).toEqual(["preview"]);
});

test("a stroke inside an outline stores nothing, and says so", () => {
  const { waiting, said } = bridged([ownShape({ geometry: box(0, 0, 50, 50) })]);
  expect([waiting(), said]).toEqual([[], ["That is already outlined as ring."]]);
});

test("giving way to a colleague's edit brings back the outline that had gone into the join", async () => {
  const { refuse, store, refusals, sizes } = bridged([theirShape(LEFT), ownShape(RIGHT)]);
  await refuse(409, { current: theirShape({ id: "left", version: 2, geometry: box(0, 0, 12, 10) }) });
  await store();
  const conflict = refusals.first?.conflict;
  if (conflict) refusals.keep(conflict, "theirs");
  expect(sizes()).toEqual([120, 100]);
});
