import { expect, test } from "vitest";
import { ReviewBoard } from "../src/review/board";
import { FakeServer, spot } from "./fakeQueue";

const ACCEPT = { answer: "accept" } as const;

async function visit(server = new FakeServer([spot(1), spot(2), spot(3)])) {
  const queue = server.connect();
  const board = new ReviewBoard(queue);
  await queue.resume();
  await board.load();
  const tags = () => [...board.items.keys()].map((id) => board.status(id));
  return { server, queue, board, tags };
}

test("a finding that was rejected meanwhile says so, and the rest of the answer is stored", async () => {
  const { server, board, tags } = await visit();
  server.change(2, { state: "settled", outcome: "Rejected" });
  const answering = board.answer([1, 2], ACCEPT);
  expect(tags()).toEqual(["Saving", "Saving", ""]);
  await answering;
  expect([tags(), server.writes]).toEqual([["accept", "Rejected", ""], ["accept 1"]]);
  expect(board.problem).toBe("Your answer was not stored for 1 finding that had changed meanwhile.");
});

test("the tiles catch up with other tabs, and a settled finding takes no answer", async () => {
  const { server, board, tags } = await visit();
  server.change(1, { state: "settled", outcome: "serum" });
  server.spots.pop();
  await board.refresh();
  await board.answer([1], ACCEPT);
  expect([tags(), board.openIds, server.writes]).toEqual([["serum", "", "Left the queue"], [2], []]);
  expect(board.problem).toContain("not stored");
});

test("a look that an answer has overtaken is dropped", async () => {
  const { server, queue, board, tags } = await visit();
  const old = structuredClone(server.spots);
  let arrive = () => {};
  queue.look = () =>
    new Promise((resolve) => {
      arrive = () => resolve(old);
    });
  const refreshing = board.refresh();
  await board.answer([1], ACCEPT);
  arrive();
  await refreshing;
  expect(tags()).toEqual(["accept", "", ""]);
});

test.each(["down", "deaf"] as const)("with the line %s, answers wait and are stored once", async (line) => {
  const { server, queue, board, tags } = await visit();
  server.line = line;
  await board.answer([1], ACCEPT);
  await board.answer([2], { answer: "reject" });
  expect([tags(), await board.undo()]).toEqual([["Not saved yet", "Not saved yet", ""], []]);
  await expect(board.load()).rejects.toThrow("not confirmed yet");
  server.line = "up";
  const reloaded = await visit(server);
  await queue.outbox.flush();
  expect([reloaded.board.openIds, server.writes]).toEqual([[3], ["accept 1", "reject 2"]]);
  expect(tags()).toEqual(["accept", "reject", ""]);
});

test("U takes back the answer before it, however fast the next one follows", async () => {
  const { board, tags } = await visit();
  await Promise.all([board.answer([1], ACCEPT), board.undo(), board.answer([2], ACCEPT)]);
  expect(tags()).toEqual(["", "accept", ""]);
});

test("U after a refused answer leaves the answer from her other tab", async () => {
  const { server, board, tags } = await visit();
  server.change(1, { state: "answered", outcome: "reject" });
  await board.answer([1], ACCEPT);
  await board.undo();
  expect([tags()[0], server.writes]).toEqual(["reject", []]);
});
