import { expect, test } from "vitest";
import { box, openViewer, theirShape } from "./viewerRig";

test("a view that is marked twice is stored once, whether or not the first has arrived", async () => {
  const { regions, said, store, waiting } = openViewer();
  regions.mark(box(-50, -50, 400, 300));
  regions.mark(box(-50, -50, 400, 300));
  expect([waiting().length, said.at(-1)]).toEqual([1, "You have already marked this. It is waiting to be saved …"]);
  await store();
  expect(said.at(-1)).toContain("Marked as fully annotated");
  regions.mark(box(-20, -20, 400.4, 300.4));
  expect([waiting(), said.at(-1)]).toEqual([[], "This is already marked as fully annotated. Nothing was added."]);
});

test("regions cover a view together, but not a gap between them, and not once they are deleted", () => {
  const { regions, shapes } = openViewer();
  const region = (id: string, x0: number, x1: number, deleted = false) =>
    theirShape({ id, kind: "reviewed", class_id: null, geometry: box(x0, 0, x1, 100), deleted });
  shapes.receive([region("a", 0, 100), region("b", 100, 200), region("c", 205, 300), region("d", 0, 900, true)]);
  expect([regions.covers(box(50, 0, 150, 100)), regions.covers(box(50, 0, 250, 100))]).toEqual([true, false]);
});

test("a view beside the slide is not said to be marked", () => {
  const { regions, said, waiting } = openViewer();
  regions.mark(box(1000, 0, 1200, 100));
  expect([waiting(), said]).toEqual([[], ["No part of the slide is in there, so nothing was marked."]]);
});

test("what a colleague marked while she was offline is not added again", async () => {
  const { regions, shapes, said, refuse, waiting } = openViewer();
  regions.mark(box(0, 0, 100, 100));
  await refuse(409, { current: theirShape({ kind: "reviewed", class_id: null, geometry: box(0, 0, 200, 200) }) });
  expect([waiting(), [...shapes.all.keys()]]).toEqual([[], ["theirs"]]);
  expect(said.at(-1)).toBe("colleague had already marked this as fully annotated. Nothing was added.");
});
