import { afterEach, expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import { ApprovalWalk, TIME_TO_SEE_MS } from "../src/viewer/approval/approvalWalk";
import { changesIn } from "../src/viewer/approval/feedbackWording";
import { box, DEBRIS, openViewer, theirShape } from "./viewerRig";

const APPROVE = { decision: "approve" } as const;
const STATES = { approve: "approved", return: "returned", delete: "waiting", reopen: "waiting" };
const handedIn = (id: string, fields = {}) => theirShape({ id, approval: "waiting", ...fields });

afterEach(() => vi.restoreAllMocks());

/** The server's side only checks versions, and stores the decision. */
function openWalk(extraShapes = 0) {
  const viewer = openViewer();
  const { shapes, label } = viewer;
  const sent = [];
  const place = {
    shapes,
    ownLabel: label,
    name: "annotator",
    saveEdits: async () => {},
    isInView: () => true,
    async send(request) {
      sent.push(request);
      const isFresh = ({ id, version }) => shapes.stored(id).version === version;
      const state = { approval: STATES[request.decision], deleted: request.decision === "delete", editor: "annotator" };
      return {
        shapes: request.shapes
          .filter(isFresh)
          .map(({ id, version }) => ({ ...shapes.stored(id), ...state, version: version + 1 })),
        labels: request.labels.map(({ id }) => id),
        refused: request.shapes.filter((seen) => !isFresh(seen)).map(({ id }) => ({ id, detail: "It has changed." })),
      };
    },
  };
  const walk = new ApprovalWalk(place);
  shapes.receive([handedIn("region", { kind: "reviewed" }), handedIn("a"), theirShape(), handedIn("b")]);
  shapes.receive(Array.from({ length: extraShapes }, (_, index) => handedIn(String(index))));
  label.overrule([{ id: 5, author_id: 8, answer: "positive", approval: "waiting" }] as never);
  walk.open();
  return { ...viewer, walk, place, sent, asked: () => walk.current.map(({ id }) => id) };
}

test("shapes come first, then regions, then the label, and undo goes back through decisions and skips", async () => {
  const { walk, asked, shapes } = openWalk();
  const order = asked();
  for (const step of [() => walk.skip(), () => walk.decide({ decision: "delete" }), () => walk.decide(APPROVE)]) {
    await step();
    order.push(...asked());
  }
  await walk.decide(APPROVE);
  expect([order, walk.isAtEnd, walk.waiting.count]).toEqual([["a", "b", "region", 5], true, 1]);
  for (const id of order.toReversed()) {
    await walk.undo();
    expect(asked()).toEqual([id]);
  }
  expect([walk.remaining.length, shapes.deleted.size]).toEqual([4, 0]);
});

test("her correction is saved first, and the decision is about that version", async () => {
  const { walk, place, selection, shapes, sent, store } = openWalk();
  selection.choose("a");
  selection.reclassify(DEBRIS.id);
  await walk.decide(APPROVE);
  expect([sent, walk.note]).toEqual([[], "Nothing was decided, because your correction is not saved yet."]);
  place.saveEdits = () => store({ approval: "waiting" });
  await walk.decide(APPROVE);
  expect(sent[0].shapes).toEqual([{ id: "a", version: 2 }]);
  expect([shapes.undo(), shapes.all.get("a")?.class_id]).toEqual([false, DEBRIS.id]);
});

test("a version that she has had no time to see is not approved", async () => {
  const { walk, place, shapes, sent, asked } = openWalk();
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  shapes.receive([handedIn("a", { version: 2 })]);
  await walk.decide(APPROVE);
  expect([sent, walk.note]).toEqual([[], "colleague has just changed it. Look at it again."]);
  clock.mockReturnValue(TIME_TO_SEE_MS);
  place.saveEdits = async () => shapes.receive([handedIn("a", { version: 3 })]);
  await walk.decide(APPROVE);
  expect([sent[0].shapes, asked()]).toEqual([[{ id: "a", version: 2 }], ["a"]]);
  expect(walk.note).toBe("1 shape stayed as before. It has changed.");
});

test("a key decides nothing that is out of view, and nothing while the last decision is on its way", async () => {
  const { walk, place, sent } = openWalk();
  place.isInView = () => false;
  await walk.decide(APPROVE);
  expect(sent).toEqual([]);
  place.isInView = () => true;
  await Promise.all([walk.decide(APPROVE), walk.decide(APPROVE)]);
  expect(sent).toHaveLength(1);
});

test("offline, she stays at the shape and is told", async () => {
  const { walk, place, asked } = openWalk();
  place.send = () => Promise.reject(new ApiError(0, null));
  await walk.decide(APPROVE);
  expect([asked(), walk.canUndo, walk.note]).toEqual([["a"], false, expect.stringContaining("cannot be reached")]);
});

test("approving the rest leaves out what she skipped, sends regions after shapes, and is one undo", async () => {
  const { walk, sent } = openWalk(600);
  walk.skip();
  await walk.decideAll(walk.remaining, APPROVE);
  expect(sent.map(({ shapes }) => shapes.at(-1).id)).toEqual(["498", "region"]);
  expect(walk.note).toBe("Approved 601 shapes, 1 fully annotated region and the label positive.");
  expect(walk.waiting.all.map(({ id }) => id)).toEqual(["a"]);
  await walk.undo();
  expect([sent[2].shapes[0].id, walk.remaining.length]).toEqual(["region", 603]);
});

test("the card follows her to the waiting shapes that she selects", () => {
  const { walk, shapes, asked } = openWalk();
  walk.turnTo([theirShape()]);
  expect(asked()).toEqual(["a"]);
  walk.turnTo([theirShape(), shapes.all.get("b")]);
  expect(asked()).toEqual(["b"]);
});

test("feedback says what was changed", () => {
  const after = theirShape({ class_id: DEBRIS.id, geometry: box(0, 0, 5, 10) });
  expect(changesIn({ before: theirShape(), after } as never, openViewer().classes)).toEqual([
    "It is debris, not ring.",
    "The outline was made 50% smaller.",
  ]);
});
