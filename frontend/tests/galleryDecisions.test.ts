import { expect, test } from "vitest";
import { Decisions } from "../src/gallery/decisions";
import { ItemStore } from "../src/gallery/itemStore";
import type { DecisionResult, GalleryItem } from "../src/shared/apiTypes";

const SERUM = { name: "serum", key: "", colour: "", class_id: 4, provisional: false };

async function open(answer: () => object) {
  const items = new ItemStore(async (keys) =>
    keys.map((key) => ({ key, label: "tinea", approval: "waiting", version: 1, label_id: null }) as GalleryItem),
  );
  await items.load(["shape-a", "shape-b"]);
  const sent: object[] = [];
  const refused: Record<string, string>[] = [];
  const decisions = new Decisions(items, async (body) => {
    sent.push(body);
    return answer() as DecisionResult;
  });
  decisions.onRefused = (reasons) => refused.push(reasons);
  return { decisions, sent, refused, seen: decisions.seen(["shape-a", "shape-b"]) };
}

test("a stale shape is reported, and undo reopens only the other, at its new version", async () => {
  const result = { shapes: [{ id: "a", version: 2 }], labels: [], refused: [{ id: "b", detail: "Changed." }] };
  const { decisions, sent, refused, seen } = await open(() => result);
  const stored = await decisions.decide(seen, "approve", { choice: SERUM });
  expect([...decisions.decided]).toEqual([["shape-a", { outcome: "Corrected", answer: "serum" }]]);
  expect(refused).toEqual([{ "shape-b": "Changed." }]);
  await decisions.undo(stored);
  expect(sent[1]).toEqual({ decision: "reopen", shapes: [{ id: "a", version: 2 }], labels: [] });
  expect(decisions.decided.size).toBe(0);
});

test("without a connection nothing shows as decided", async () => {
  const { decisions, refused, seen } = await open(() => {
    throw new Error("No server.");
  });
  expect(await decisions.decide(seen, "approve")).toEqual([]);
  expect(decisions.decided.size).toBe(0);
  expect(refused).toEqual([{ "shape-a": "No server.", "shape-b": "No server." }]);
});
