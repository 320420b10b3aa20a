import { expect, test, vi } from "vitest";
import { QueueSession } from "../src/viewer/queue/session";
import { headline, whatAcceptingStores } from "../src/viewer/queue/wording";
import { FakeServer, spot } from "./fakeQueue";

const ACCEPT = { answer: "accept" } as const;

async function visit(server: FakeServer, id: number | null = 1, lastId: number | null = null) {
  const page = {
    slideId: 1,
    saveEdits: vi.fn(async () => true),
    shownProposals: vi.fn((item) => item.proposals),
    isInView: vi.fn(() => true),
    bringIntoView: vi.fn(),
    goTo: vi.fn(),
    hint: vi.fn(),
    warn: vi.fn(),
  };
  const queue = server.connect();
  const session = new QueueSession(queue, page);
  await session.open(id, lastId);
  return { session, page, queue };
}

test("an answer leads to the next spot, and U leads back", async () => {
  const server = new FakeServer([spot(1), spot(2)]);
  const { session } = await visit(server);
  await session.answer(ACCEPT);
  expect(session.question?.id).toBe(2);
  await session.undo();
  await session.undo();
  expect([session.question?.id, server.writes]).toEqual([1, ["accept 1", "undo 1"]]);
});

test("keys do nothing while an answer is on its way, or once the next slide is loading", async () => {
  const server = new FakeServer([spot(1), spot(2, { slide: 7 })]);
  const { session, page } = await visit(server);
  await Promise.all([session.answer(ACCEPT), session.answer(ACCEPT)]);
  await session.undo();
  expect([server.writes, page.goTo.mock.calls]).toEqual([["accept 1"], [["/slides/7/?queue=2&last=1#x=1"]]]);
});

test("U does nothing outside the queue", async () => {
  const server = new FakeServer([spot(1), spot(2)]);
  const { session, page } = await visit(server);
  await session.answer(ACCEPT);
  session.leave();
  await session.undo();
  await (await visit(server, null)).session.undo();
  expect([server.writes, page.goTo.mock.calls]).toEqual([["accept 1"], []]);
});

test("Back shows the answered spot and stays there", async () => {
  const server = new FakeServer([spot(1, { state: "answered", outcome: "rejected" }), spot(2, { slide: 7 })]);
  const { session, page } = await visit(server);
  await session.answer(ACCEPT);
  expect([session.item && headline(session.item), server.writes]).toEqual(["You have answered this: Rejected.", []]);
  expect(page.goTo).not.toHaveBeenCalled();
  await session.undo();
  expect(session.question?.id).toBe(1);
});

test("an answer to a spot that has changed is not stored, and the present spot is shown", async () => {
  const server = new FakeServer([spot(1, { kind: "place" }), spot(2)]);
  const { session } = await visit(server);
  server.change(1, { proposals: [] });
  await session.answer({ answer: "reject" });
  expect([server.writes, session.question?.proposals]).toEqual([[], []]);
  expect(session.note).toBe("Your answer was not stored. This spot has just changed. Look again, then answer.");
  await session.answer({ answer: "reject" });
  expect([server.writes, session.note]).toEqual([["reject 1"], ""]);
});

test("proposals that she settles disappear, and Y then says that there is nothing to accept", async () => {
  const server = new FakeServer([spot(1, { kind: "place" })]);
  const { session, page } = await visit(server);
  server.change(1, { proposals: [] });
  await session.refresh();
  await session.answer(ACCEPT);
  expect([server.writes, page.hint.mock.lastCall]).toEqual([[], [expect.stringContaining("proposes nothing")]]);
});

test("nothing is answered out of view, or before her outlines are saved", async () => {
  const server = new FakeServer([spot(1, { kind: "place" })]);
  const { session, page } = await visit(server);
  page.isInView.mockReturnValueOnce(false);
  await session.answer(ACCEPT);
  page.saveEdits.mockResolvedValueOnce(false);
  await session.answer({ answer: "drawn" });
  expect([server.writes, session.note]).toEqual([[], expect.stringContaining("not saved yet")]);
});

test.each(["down", "deaf"] as const)("with the line %s, an answer is stored once, after a reload too", async (line) => {
  const server = new FakeServer([spot(1), spot(2)]);
  const { session, page, queue } = await visit(server);
  server.line = line;
  await session.answer(ACCEPT);
  await session.answer({ answer: "reject" });
  expect([session.item?.state, session.question]).toEqual(["open", null]);
  expect(session.note).toContain("not confirmed yet");
  server.line = "up";
  const reloaded = await visit(server);
  await queue.outbox.flush();
  expect([reloaded.session.item?.state, session.item?.state]).toEqual(["answered", "answered"]);
  expect([server.writes, session.note, page.goTo.mock.calls]).toEqual([["accept 1"], "", []]);
});

test("she is told if an answer from an earlier page is refused", async () => {
  const server = new FakeServer([spot(1)]);
  const { session } = await visit(server);
  server.line = "down";
  await session.answer(ACCEPT);
  server.change(1, { state: "settled", outcome: "Rejected" });
  server.line = "up";
  const { page } = await visit(server, null);
  expect([server.writes, page.warn.mock.calls]).toEqual([[], [[expect.stringContaining("was not stored")]]]);
});

test.each([
  [0, "The queue is empty"],
  [2, "Your colleagues are working"],
])("with %i spots in colleagues' hands, the end of the queue says so", async (count, text) => {
  const server = new FakeServer([spot(1)]);
  server.withColleagues = count;
  const { session } = await visit(server);
  await session.answer(ACCEPT);
  expect([session.item, session.undoableId, session.note]).toEqual([null, 1, expect.stringContaining(text)]);
});

test("the card names the class that Y stores", () => {
  const nameOf = (id: number) => ["", "parasite", "yeast"][id] ?? "";
  const finding = spot(1);
  const other = finding.proposals.map((proposal) => ({ ...proposal, class_id: 2 }));
  const places = [finding.proposals, [...finding.proposals, ...other], []].map((proposals) =>
    spot(1, { kind: "place", proposals }),
  );
  expect([finding, ...places].map((item) => whatAcceptingStores(item, nameOf))).toEqual([
    "Y stores the finding in the white ring as parasite.",
    "Y stores 1 bold cyan outline as parasite.",
    "Y stores 2 bold cyan outlines with the names beside them.",
    "",
  ]);
});

test("in a square of cells or tissue, Y also confirms that there is nothing more", async () => {
  const server = new FakeServer([spot(1, { kind: "cells", proposals: [] }), spot(2, { kind: "tissue" })]);
  const { session } = await visit(server);
  await session.answer(ACCEPT);
  await session.answer({ answer: "drawn" });
  expect(server.writes).toEqual(["accept 1", "drawn 2"]);
});

test.each([
  ["her own correction", "0.less", 0, ["accept 1"]],
  ["a colleague's edit beside it", "1.less", 0, []],
  ["other proposals than she saw", "0.other", 1, []],
])("Y right after a correction, when the server has %s", async (_, seen, left, writes) => {
  const square = spot(1, { kind: "cells", seen: "0.all" });
  const server = new FakeServer([square]);
  const { session, page } = await visit(server);
  page.shownProposals.mockReturnValue([]);
  server.spots = [{ ...square, seen, proposals: square.proposals.slice(0, left) }];
  await session.answer(ACCEPT);
  expect(server.writes).toEqual(writes);
});
