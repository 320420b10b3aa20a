import { expect, test } from "vitest";
import { openDrawing, ownShape } from "./drawingRig";
import { box, DEBRIS, theirShape } from "./viewerRig";

const APPROVED = "That shape has been approved, so you can no longer change it.";
const handedIn = (fields = {}) => ownShape({ id: "his", approval: "waiting", ...fields });
const approved = () => handedIn({ approval: "approved", version: 2, editor: "colleague" });

test.each([
  [approved(), APPROVED],
  [theirShape({ id: "his", approval: "waiting" }), "That is somebody else's work, which a trainee cannot change."],
])("a trainee's tools leave a locked shape alone, and say why", (shape, why) => {
  const { shapes, editor, selection, waiting, said, sizes } = openDrawing({ trainee: true });
  shapes.receive([shape]);
  selection.choose("his");
  selection.remove();
  selection.pickClass(DEBRIS, () => true);
  editor.draw(box(0, 0, 5, 5), "erase", "outline");
  editor.reshape(shape, box(0, 0, 5, 5));
  expect([waiting(), said]).toEqual([[], [why, why, why, why]]);
  selection.pickClass({ id: shape.class_id } as never, () => false);
  editor.draw(box(5, 0, 25, 10), "add", "outline", [6, 6]);
  expect(sizes()).toEqual([100, 200]);
});

test("of several shapes he deletes only those that are still his to change", () => {
  const { shapes, selection, waiting, said } = openDrawing({ trainee: true });
  shapes.receive([handedIn(), theirShape()]);
  selection.chooseAll(["his", "theirs"]);
  selection.remove();
  expect(waiting()).toMatchObject([{ id: "his", deleted: true }]);
  expect(said[0]).toContain("Left alone as approved or somebody else's: 1 shape.");
});

test("changing a returned shape hands it in again, and undo stops at an approval", async () => {
  const { shapes, editor, store, waiting } = openDrawing({ trainee: true });
  shapes.receive([handedIn({ approval: "returned" })]);
  editor.draw(box(0, 0, 5, 5), "erase", "outline");
  expect(shapes.all.get("his")?.approval).toBe("waiting");
  await store({ approval: "waiting", author_id: 7 });
  shapes.receive([{ ...approved(), version: 3 }]);
  expect([shapes.undo(), waiting()]).toEqual([false, []]);
});

test("an edit that an approval has overtaken leaves the outbox", async () => {
  const { shapes, editor, refuse, refusals, saveState, said, sizes } = openDrawing({ trainee: true });
  shapes.receive([handedIn()]);
  editor.draw(box(0, 0, 5, 5), "erase", "outline");
  await refuse(400, { detail: "Approved." });
  shapes.receive([approved()]);
  refusals.update();
  expect([saveState.summary.text, sizes(), said]).toEqual([
    "Saved",
    [100],
    [`Your last change was not saved. ${APPROVED}`],
  ]);
});

test("so does a label that an approval has overtaken", async () => {
  const { label, refuse, saveState } = openDrawing({ trainee: true });
  label.overrule([{ author_id: 7, answer: "positive", approval: "waiting" }] as never);
  expect(label.note).toBe("Your label waits for approval");
  label.give("negative");
  await refuse(400, { detail: "Approved." });
  expect([saveState.summary.text, label.answer]).toEqual(["Saved", "positive"]);
});

test("a reviewer's stroke joins a waiting outline only if she has selected it, and takes no approved one along", () => {
  const { shapes, editor, selection, sizes } = openDrawing();
  shapes.receive([theirShape({ approval: "waiting" })]);
  editor.draw(box(5, 0, 25, 10), "new", "outline", [6, 6]);
  expect(sizes()).toEqual([100, 200]);
  selection.choose("theirs");
  editor.draw(box(1, 0, 15, 10), "new", "outline", [2, 2]);
  expect(sizes()).toEqual([150, 200]);
});

test("a reviewer cannot mark a region around a waiting shape, but can where only a trainee has marked one", () => {
  const { shapes, regions, waiting, said } = openDrawing();
  const region = theirShape({ id: "region", kind: "reviewed", class_id: null, geometry: box(0, 0, 99, 99) });
  shapes.receive([theirShape({ approval: "waiting" }), { ...region, approval: "waiting" }]);
  regions.mark(box(0, 0, 50, 50));
  expect([waiting(), said]).toEqual([[], [expect.stringContaining("1 unapproved shape")]]);
  regions.mark(box(10, 0, 50, 50));
  expect(waiting()).toHaveLength(1);
});
