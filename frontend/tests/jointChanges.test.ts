import { expect, test } from "vitest";
import { annotationsOf, groupsOf, inOrder } from "../src/shared/drawing/list/listing";
import { MOST_CHANGED_TOGETHER } from "../src/shared/drawing/selection";
import { openDrawing } from "./drawingRig";
import { box, DEBRIS, RING, SCHIZONT, theirShape } from "./viewerRig";

const RINGS = `class ${RING.id}`;

function withThreeShapes(third = {}) {
  const drawing = openDrawing();
  drawing.shapes.receive([
    theirShape({ id: "small", geometry: box(0, 0, 10, 10) }),
    theirShape({ id: "large", geometry: box(20, 0, 40, 10), author: "other", author_id: 9 }),
    theirShape({ id: "third", geometry: box(50, 0, 65, 10), class_id: DEBRIS.id, ...third }),
  ]);
  return drawing;
}

const ids = (shapes) => shapes.map(({ id }) => id);

test("the list counts each class and author, without deleted shapes and measurements", () => {
  const { shapes, classes } = withThreeShapes();
  shapes.receive([theirShape({ id: "gone", deleted: true }), theirShape({ kind: "measuring", class_id: null })]);
  const listed = annotationsOf(shapes);
  const counts = (by) => groupsOf(listed, by, classes).map(({ name, members }) => `${name} ${members.length}`);
  expect([counts("class"), counts("author")].flat()).toEqual(["ring 2", "debris 1", "colleague 2", "other 1"]);
  expect(ids(inOrder(listed, "largest", classes))).toEqual(["large", "third", "small"]);
});

test("a joint change is reported as the server stored it, and is one undo", async () => {
  const { shapes, selection, store, said, live } = withThreeShapes();
  selection.chooseAll(["small", "large", "third"]);
  selection.reclassify(SCHIZONT.id);
  await store();
  await store({ class_id: RING.id });
  expect(said).toHaveLength(1);
  await store();
  expect(said[1]).toMatch(/^2 shapes are now schizont; 1 shape is unchanged, because others outvote you/);
  shapes.undo();
  expect([live().map(({ class_id }) => class_id), shapes.canUndo]).toEqual([[RING.id, RING.id, DEBRIS.id], false]);
});

test("the largest outline takes in the others, and one undo parts them", () => {
  const { shapes, selection, live, sizes } = withThreeShapes({ class_id: RING.id });
  selection.chooseAll(["small", "large", "third"]);
  selection.merge();
  expect([ids(live()), sizes(), selection.shape?.id]).toEqual([["large"], [450], "large"]);
  shapes.undo();
  expect(sizes()).toEqual([100, 200, 150]);
});

test.each([
  [{}, "one class first"],
  [{ class_id: RING.id, kind: "box" }, "Only outlines"],
  [{ class_id: RING.id, plane: 1 }, "different planes"],
  [{ class_id: RING.id, approval: "waiting" }, "before it is approved"],
])("unlike shapes are not merged: %j", (third, reason) => {
  const { selection, said, waiting } = withThreeShapes(third);
  selection.chooseAll(["small", "third"]);
  selection.merge();
  expect([waiting(), said]).toEqual([[], [expect.stringContaining(reason)]]);
});

test("too many shapes are refused whole", () => {
  const { shapes, selection, said, waiting } = openDrawing();
  const many = Array.from({ length: MOST_CHANGED_TOGETHER + 1 }, (_, index) => theirShape({ id: String(index) }));
  shapes.receive(many);
  selection.chooseAll(ids(many));
  selection.remove();
  expect([waiting(), said]).toEqual([[], ["At most 5,000 shapes can be changed at once. Select fewer."]]);
});

test("hiding takes shapes out of the selection for good", () => {
  const { selection, hiding, live } = withThreeShapes();
  selection.chooseAll(["small", "large", "third"]);
  hiding.setHidden(["author 9"], true);
  hiding.showAll();
  selection.remove();
  expect(ids(live())).toEqual(["large"]);
});

test("hidden outlines are neither erased nor joined, and drawing shows their class again", () => {
  const { editor, hiding, waiting, sizes } = withThreeShapes();
  hiding.setHidden([RINGS], true);
  editor.draw(box(0, 0, 30, 5), "erase", "outline");
  expect(waiting()).toEqual([]);
  editor.draw(box(2, 0, 32, 10), "new", "outline", [3, 3]);
  expect([sizes(), hiding.isActive]).toEqual([[100, 200, 150, 300], false]);
});

test("undo shows the hidden shapes that it changes", () => {
  const { shapes, selection, hiding } = withThreeShapes();
  selection.choose("small");
  selection.remove();
  hiding.setHidden([RINGS], true);
  shapes.undo();
  expect(hiding.isActive).toBe(false);
});

test("a region is marked as fully annotated only after the hidden shapes in it have been shown", () => {
  const { regions, hiding, waiting, said } = withThreeShapes();
  hiding.setHidden([RINGS], true);
  regions.mark(box(45, 0, 100, 100));
  expect([waiting().length, hiding.isActive]).toEqual([1, true]);
  regions.mark(box(0, 0, 100, 100));
  expect([waiting().length, hiding.isActive]).toEqual([1, false]);
  expect(said.at(-1)).toContain("2 shapes that you had hidden");
});
