import { expect, test } from "vitest";
import { box, DEBRIS, openViewer, PARASITE, RING, SCHIZONT, theirShape } from "./viewerRig";

async function editsCross(mine: object, theirs: object) {
  const viewer = openViewer();
  viewer.shapes.receive([theirShape()]);
  viewer.shapes.update(theirShape(), mine);
  await viewer.refuse(409, { current: theirShape({ version: 2, ...theirs }) });
  return viewer;
}

async function answersCross(mine: number | null, theirs: number | null, then = (_viewer) => {}) {
  const viewer = openViewer();
  viewer.shapes.create({ kind: "outline", class_id: mine, geometry: box(0, 0, 10, 10), model_version: 1 });
  then(viewer);
  const origin = viewer.classes.get(theirs)?.is_target ? "accepted" : "rejected";
  await viewer.refuse(409, { current: theirShape({ class_id: theirs, origin, model_version: 1 }) });
  return viewer;
}

test.each([
  [{ geometry: box(0, 0, 15, 10) }, {}, "The outline differs: yours is 50% larger.", true],
  [{ class_id: DEBRIS.id }, {}, "The class differs: yours is debris, theirs is ring.", false],
  [{ plane: 1 }, {}, "Yours is on plane 2, theirs on all planes.", true],
  [{ plane: 1 }, { deleted: true }, "You kept it, and they deleted it.", false],
  [{ deleted: true }, { plane: 1 }, "You deleted it, and they kept it.", false],
])("a conflict says what differs: %j against %j", async (mine, theirs, difference, canKeepBoth) => {
  const { refusals, saveState } = await editsCross(mine, theirs);
  expect(refusals.first?.conflict).toMatchObject({ differences: [difference], canKeepBoth });
  expect(saveState.summary.text).toBe("Not saved: your choice is needed");
});

test("the same change on both sides needs no choice", async () => {
  const { refusals, saveState, said } = await editsCross({ deleted: true }, { deleted: true });
  expect([refusals.first, saveState.summary.text]).toEqual([undefined, "Saved"]);
  expect(said).toEqual(["colleague made the same change. It is stored once."]);
});

test("her label still counts when a colleague has just given the same", async () => {
  const { shapes, selection, refuse, waiting } = openViewer();
  shapes.receive([theirShape()]);
  selection.choose("theirs");
  selection.reclassify(DEBRIS.id);
  await refuse(409, { current: theirShape({ version: 2, class_id: DEBRIS.id }) });
  expect(waiting()).toMatchObject([{ base_version: 2, class_id: DEBRIS.id, opinion: "given" }]);
});

test("keeping mine overwrites only the version that she was shown", async () => {
  const { refusals, shapes, waiting } = await editsCross({ class_id: DEBRIS.id }, {});
  const shown = refusals.first.conflict;
  shapes.receive([theirShape({ version: 3, class_id: SCHIZONT.id })]);
  expect(refusals.first.conflict.differences[0]).toContain("theirs is schizont");
  refusals.keep(shown, "mine");
  expect(waiting()).toMatchObject([{ id: "theirs", base_version: 2, class_id: DEBRIS.id }]);
});

test.each([
  [RING.id, RING.id, "ring"],
  [null, null, "rejected finding"],
  [null, DEBRIS.id, "debris"],
  [PARASITE.id, RING.id, "ring"],
])("a finding settled as %s that is already %s is stored once, and she is told", async (mine, theirs, stored) => {
  const { shapes, said, waiting } = await answersCross(mine, theirs);
  expect([waiting(), [...shapes.all.keys()]]).toEqual([[], ["theirs"]]);
  expect(said).toEqual([`colleague had already settled this finding (${stored}). It is stored once.`]);
});

test("two different answers about a finding are a choice, and either way there is one shape", async () => {
  const { refusals, shapes, waiting } = await answersCross(RING.id, null);
  expect(refusals.first.conflict.canKeepBoth).toBe(false);
  refusals.keep(refusals.first.conflict, "mine");
  expect(waiting()).toMatchObject([{ id: "theirs", base_version: 1, class_id: RING.id }]);
  expect([...shapes.all.keys()]).toEqual(["theirs"]);
});

test("her rejection replaces their acceptance, and undo brings theirs back", async () => {
  const { refusals, shapes } = await answersCross(null, RING.id);
  const liveClasses = () => [...shapes.all.values()].filter(({ deleted }) => !deleted).map((shape) => shape.class_id);
  refusals.keep(refusals.first.conflict, "mine");
  expect(liveClasses()).toEqual([null]);
  shapes.undo();
  expect(liveClasses()).toEqual([RING.id]);
});

test("an outline that she has corrected since is not dropped for theirs", async () => {
  const { refusals } = await answersCross(RING.id, RING.id, ({ shapes }) =>
    shapes.update([...shapes.all.values()][0], { geometry: box(0, 0, 10, 8) }),
  );
  expect(refusals.first.conflict.differences).toEqual(["The outline differs: yours is 20% smaller."]);
});

test("an answer that she has undone is no conflict", async () => {
  const { waiting, said } = await answersCross(RING.id, DEBRIS.id, ({ shapes }) => shapes.undo());
  expect([waiting(), said]).toEqual([[], []]);
});

test("her answer goes out after all when theirs is taken back", async () => {
  const { refusals, shapes, waiting } = await answersCross(RING.id, DEBRIS.id);
  shapes.receive([theirShape({ version: 2, deleted: true })]);
  refusals.update();
  expect([refusals.first, waiting()]).toMatchObject([undefined, [{ base_version: 0, class_id: RING.id }]]);
});

test("an undo that would take a colleague's label away leaves the shape, and says so", async () => {
  const { shapes, store, waiting, said } = openViewer();
  const id = shapes.create({ kind: "outline", class_id: RING.id, geometry: box(0, 0, 10, 10) });
  await store();
  shapes.undo();
  expect(waiting()).toMatchObject([{ deleted: true, opinion: "undone" }]);
  await store({ deleted: false, version: 1 });
  expect(shapes.all.get(id)?.deleted).toBe(false);
  expect(said).toEqual(["That step stays, because a colleague has labelled the shape since."]);
});
