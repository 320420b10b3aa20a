import { expect, test } from "vitest";
import { FindingWalk } from "../src/viewer/findingWalk";
import { tableOf } from "./markTables";
import { box, DEBRIS, openViewer, RING, theirShape } from "./viewerRig";

function withFindings(count: number) {
  const viewer = openViewer();
  const marks = Array.from({ length: count }, (_, id) => {
    return { id, class_id: RING.id, score: 0.9 - id / 100, faint: false, geometry: box(20 * id, 0, 20 * id + 9, 9) };
  });
  const findings = {
    threshold: 0.5,
    marks: tableOf(marks),
    hiddenCount: 0,
    set: { catchUp: async () => {}, outlineOf: ({ id }) => marks[id], fetchOutlines: async () => {} },
    passesThreshold: (score) => score > findings.threshold,
    isDecided: ({ geometry }) => [...viewer.shapes.all.values()].some((s) => s.geometry === geometry && !s.deleted),
    isOpen: (finding) => findings.passesThreshold(finding.score) && !findings.isDecided(finding),
    mayBeOpen: () => true,
  };
  const walk = new FindingWalk(findings, viewer.shapes, viewer.classes, viewer.messages);
  walk.show({ id: 1, version: 3, call: "positive", class_ids: [RING.id], map_only_ids: [] });
  return { ...viewer, walk, findings, marks };
}

test("Back from the first open finding stays there, and does not claim that none is left", async () => {
  const { walk, said } = withFindings(15);
  await walk.step(1);
  await walk.accept();
  await walk.step(-1);
  expect(walk.card?.text).toBe("Ring? Confidence 89% (2 of 15)");
  expect(said).toEqual(["No open finding comes before this one. Undo takes back your last answer."]);
});

test("skipped findings come round again, until each is settled", async () => {
  const { walk, said, waiting } = withFindings(3);
  for (let step = 0; step < 3; step++) await walk.step(1);
  await walk.decide(null);
  expect([walk.focused?.id, said]).toEqual([0, ["Back at the first finding that is still open."]]);
  await walk.accept();
  await walk.step(1);
  expect([walk.focused?.id, said.at(-1)]).toEqual([1, "This is the only finding that is still open."]);
  await walk.decide(DEBRIS.id);
  expect([walk.card, said.at(-1)]).toEqual([null, "No more findings to settle on this slide."]);
  expect(waiting().map(({ origin }) => origin)).toEqual(["rejected", "accepted", "rejected"]);
});

test("after Stop she goes on at the finding that she left open", async () => {
  const { walk } = withFindings(3);
  await walk.step(1);
  await walk.step(1);
  walk.focus(null);
  await walk.step(1);
  expect(walk.focused?.id).toBe(1);
});

test("findings that the threshold hides are not called settled", async () => {
  const { walk, findings, said } = withFindings(3);
  findings.threshold = 0.95;
  await walk.step(1);
  expect(said).toEqual(["No more findings of this confidence. The slider hides 3 findings."]);
});

test("Y stores the class, outline and version on the card, once", async () => {
  const { walk, marks, waiting } = withFindings(2);
  await walk.step(1);
  expect(walk.card?.text).toContain("Ring?");
  await Promise.all([walk.accept(), walk.accept()]);
  expect(waiting()).toMatchObject([{ class_id: RING.id, geometry: marks[0].geometry, model_version: 3, plane: null }]);
});

test("Y stores nothing once the card's finding is settled, has lost its class, or is another version's", async () => {
  const { walk, marks, shapes, classes, waiting } = withFindings(3);
  await walk.step(1);
  shapes.receive([theirShape({ geometry: marks[0].geometry })]);
  expect(walk.card).toMatchObject({ text: expect.stringContaining("settled"), takesAnswer: false });
  await walk.accept();
  await walk.step(1);
  classes.update([DEBRIS]);
  await walk.accept();
  classes.update([RING]);
  walk.show({ id: 2, version: 4 });
  await walk.accept();
  expect(waiting()).toEqual([]);
});

test("a step that is still loading does not take the card from a finding that she has clicked since", async () => {
  const { walk, marks } = withFindings(3);
  const step = walk.step(1);
  walk.focus(marks[2]);
  await step;
  expect(walk.card?.text).toBe("Ring? Confidence 88%");
});

test("a hidden class drops out of the walk, which goes on after what she has seen", async () => {
  const { walk, findings, said } = withFindings(6);
  const all = findings.marks;
  for (let step = 0; step < 3; step++) await walk.step(1);
  findings.marks = all.filter((row) => all.id(row) % 2 === 0);
  await walk.step(1);
  expect([walk.focused?.id, walk.card?.text]).toEqual([4, "Ring? Confidence 86% (3 of 3)"]);
  Object.assign(findings, { marks: tableOf([]), hiddenCount: 6 });
  await walk.step(1);
  expect(said).toEqual(["No more findings are shown. The legend hides 6 findings."]);
});

test("another type of cell is accepted, but a class that is only mapped says that the finding is wrong", async () => {
  const origins = [];
  for (const map_only_ids of [[], [DEBRIS.id]]) {
    const { walk, waiting } = withFindings(1);
    walk.show({ id: 1, version: 3, call: "not asked", class_ids: [RING.id, DEBRIS.id], map_only_ids });
    await walk.step(1);
    await walk.decide(DEBRIS.id);
    origins.push(waiting()[0]?.origin);
  }
  expect(origins).toEqual(["accepted", "rejected"]);
});

test("while a clicked finding is on its way no key answers, and a later click wins", async () => {
  const { walk, marks, waiting } = withFindings(3);
  await walk.step(1);
  const slow = walk.pick(new Promise((resolve) => setTimeout(() => resolve(marks[1]), 5)));
  await walk.accept();
  await walk.pick(Promise.resolve(marks[2]));
  await slow;
  expect([walk.focused?.id, waiting()]).toEqual([2, []]);
});
