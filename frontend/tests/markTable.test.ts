import { expect, test } from "vitest";
import { Specks } from "../src/viewer/specks";
import { tableOf } from "./markTables";

test("a row gives back what the server sent, also an id above 32 bits", () => {
  const marks = tableOf([{ id: 1 }, { id: 2 ** 40 + 5, score: 0.75, class_id: 9, box: [10, 20, 14, 30] }]);
  expect(marks.at(1)).toEqual({ id: 2 ** 40 + 5, box: [10, 20, 14, 30], score: 0.75, faint: false, classId: 9 });
  expect([marks.x(1), marks.y(1), marks.span(1), marks.lastId]).toEqual([12, 25, 10, 2 ** 40 + 5]);
});

test("a box meets the points in it and the outlines that reach into it", () => {
  const boxes = [
    [5, 5, 5, 5],
    [-100, -100, 1, 1],
    [11, 0, 20, 5],
    [0, 11, 5, 20],
  ];
  const marks = tableOf(boxes.map((box, id) => ({ id, box })));
  expect([...marks.rowsMeeting([0, 0, 10, 10])]).toEqual([0, 1]);
});

test("findings that arrive later take their places by confidence", () => {
  const scored = (...scores: number[]) => tableOf(scores.map((score) => ({ id: score, score })));
  const merged = scored(9, 5, 4).merged(scored(10, 6, 1));
  expect(Array.from({ length: merged.length }, (_, row) => merged.id(row))).toEqual([10, 9, 6, 5, 4, 1]);
});

test("in a crowd each class keeps its share of the specks, whichever comes last, and a target always shows", () => {
  const [common, scarce, target] = [1, 2, 3];
  const specks = new Specks([0, 0, 99, 99], 2);
  specks.add(0, 0, 0, target, true);
  let id = 1;
  for (const pixel of [common, common, common, scarce]) {
    for (let place = 0; place < 10_000; place++) specks.add(place % 100, Math.floor(place / 100), id++, pixel, false);
  }
  const share = specks.pixels.filter((pixel) => pixel === scarce).length / specks.pixels.length;
  expect(share).toBeCloseTo(0.25, 1);
  expect([specks.pixels[0], specks.pixels.includes(0)]).toEqual([target, false]);
});
