import "fake-indexeddb/auto";
import { expect, test } from "vitest";
import { ApiError } from "../src/shared/api";
import { type Edit, Outbox } from "../src/shared/outbox";
import { Board } from "../src/similar/board";
import type { Matches, Proposal } from "../src/similar/types";

const proposal = { kind: "point", geometry: { type: "Point", coordinates: [1, 2] }, taken: false } as Proposal;
const matches = { search: "a", places: [1, 2].map((id) => ({ slide_id: id, x: 1, y: 2 })) } as Matches;

function boardWith(refuses: (edit: Edit) => boolean = () => false) {
  const sent: Edit[] = [];
  const outbox = new Outbox(crypto.randomUUID(), async (edit) => {
    sent.push(edit);
    if (refuses(edit)) throw new ApiError(400, { detail: "Too late." });
    return { verdict: edit.body.verdict };
  });
  const board = new Board(7, outbox);
  board.show(matches);
  const [first, second] = board.open;
  if (!first || !second) throw new Error("The board lacks its places.");
  first.proposal = proposal;
  return { board, outbox, sent, first, second };
}

test("a place takes one answer, and none before its shape is shown", async () => {
  const { board, outbox, sent, first, second } = boardWith();
  board.answer([first.key, second.key], "accept");
  board.answer([first.key], "other");
  await outbox.flush();
  expect(sent.map((edit) => edit.body)).toMatchObject([{ verdict: "accept", geometry: proposal.geometry }]);
  expect(board.open).toEqual([second]);
});

test("the last answer can be undone after the next places have come", async () => {
  const { board, outbox, sent, first } = boardWith();
  board.answer([first.key], "accept");
  board.show(matches);
  expect(board.undo()).toEqual([first.key]);
  await outbox.flush();
  expect(sent[1]).toMatchObject({ url: sent[0]?.url, body: { verdict: "undone" } });
  expect(board.open).toContain(first);
});

test.each([
  ["accept", undefined],
  ["undone", "accept"],
])("after a refused %s, the place shows what the server has", async (refused, shown) => {
  const { board, outbox, first } = boardWith((edit) => edit.body.verdict === refused);
  board.answer([first.key], "accept");
  await outbox.flush();
  board.undo();
  await outbox.flush();
  expect(board.verdictOf(first)).toBe(shown);
  expect(outbox.edits).toEqual([]);
  expect(board.open).not.toContain(first);
});
