import { expect, test } from "vitest";
import { similarArea } from "../src/shared/drawing/tools/floodFill";
import type { Area } from "../src/shared/geometry";
import { difference, enclosed, rectangle, sizeOf, swept, union } from "../src/shared/slide/clipping";
import { fromMap, toMap } from "../src/shared/slide/frame";

test("an island inside a hole survives", () => {
  const ring = difference(rectangle([0, 0], [30, 30]), rectangle([20, 5], [5, 20]));
  const withIsland = union(ring, rectangle([10, 10], [12, 12])) as Area;
  expect([withIsland.type, sizeOf(withIsland)]).toEqual(["MultiPolygon", 900 - 225 + 4]);
});

test("both loops of a self-crossing outline count, and a line encloses nothing", () => {
  expect(
    sizeOf(
      enclosed([
        [0, 0],
        [20, 20],
        [20, 0],
        [0, 20],
      ]) as Area,
    ),
  ).toBe(200);
  expect(
    enclosed([
      [0, 0],
      [5, 5],
      [9, 9],
    ]),
  ).toBeNull();
});

test("a brush that does not move paints a disc, also far out on a gigapixel slide", () => {
  const disc = swept(
    [
      [99_000, 59_000],
      [99_000, 59_000],
    ],
    10,
  ) as Area;
  expect(sizeOf(disc) / (Math.PI * 100)).toBeCloseTo(1, 1);
});

test("the way to the map and back changes nothing", () => {
  const box = rectangle([1.25, 2], [30, 40]);
  expect(toMap(box).getExtent()).toEqual([1.25, -40, 30, -2]);
  expect(fromMap(toMap(box))).toEqual(box);
});

test("the wand takes a faint object but not its unconnected twin", () => {
  const width = 41;
  const data = new Uint8ClampedArray(4 * width * width).fill(255);
  for (let index = 0; index < width * width; index++) {
    const x = index % width;
    const y = Math.floor(index / width);
    if (x >= 12 && x < 28 && ((y >= 18 && y < 23) || (y >= 28 && y < 32))) data[4 * index + 1] = 230;
  }
  const area: Area = { type: "MultiPolygon", coordinates: similarArea({ data, width }) };
  expect(toMap(area).getExtent()).toEqual([12, -23, 28, -18]);
});
