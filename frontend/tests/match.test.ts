import { expect, test } from "vitest";
import type { XY } from "../src/shared/geometry";
import { AS_SCANNED, type Orientation, ontoScreen } from "../src/shared/slide/orientation";
import { Alignment, asTheyLie, type Match, type PointPair, withPair } from "../src/sideBySide/match";
import { describeMatch } from "../src/sideBySide/wording";

const near = ([x, y]: XY) => [expect.closeTo(x, 6), expect.closeTo(y, 6)];
const pair = (x: number, y: number, toX: number, toY: number): PointPair => [
  [x, y],
  [toX, toY],
];
const match = (points: PointPair[], mirrored = false, degrees = 0): Match => ({ points, mirrored, degrees });
/** A step to the right on the first slide is a step down on the second, of twice as many pixels. */
const QUARTER_TURN = [pair(100, 100, 500, 500), pair(200, 100, 500, 700)];

test("one point moves the slides by the same micrometres", () => {
  const alignment = new Alignment(match([pair(100, 100, 500, 500)]), [0.5, 0.25]);
  expect(alignment.place([110, 130])).toEqual(near([520, 560]));
  expect(alignment.reversed.place([520, 560])).toEqual(near([110, 130]));
});

test("two points give the rotation, and mirroring puts a third on the other side", () => {
  expect(new Alignment(match(QUARTER_TURN), [0.5, 0.25]).place([100, 110])).toEqual(near([480, 500]));
  expect(new Alignment(match(QUARTER_TURN, true), [0.5, 0.25]).place([100, 110])).toEqual(near([520, 500]));
});

test("without a pixel size, two points give the scale", () => {
  expect(new Alignment(match(QUARTER_TURN), [null, 0.25]).scale).toBe(2);
});

test.each([false, true])("a step looks the same on both screens (mirrored: %s)", (mirrored) => {
  const alignment = new Alignment(match([pair(0, 0, 0, 0)], mirrored, 37), [1, 1]);
  const orientations: Orientation[] = [AS_SCANNED, { degrees: 20, flipped: false }, { degrees: -75, flipped: true }];
  for (const first of orientations) {
    const second = alignment.orientation(first);
    expect(ontoScreen(alignment.place([3, 8]), second)).toEqual(near(ontoScreen([3, 8], first)));
    expect(alignment.reversed.orientation(second)).toEqual(first);
    expect(asTheyLie(first, second)).toEqual({ mirrored, degrees: 37 });
  }
  expect(alignment.reversed.place(alignment.place([3, 8]))).toEqual(near([3, 8]));
});

test("a further point keeps the furthest earlier one, and one at the same place replaces it", () => {
  const added = pair(190, 150, 400, 680);
  expect(withPair(QUARTER_TURN, added)).toEqual([QUARTER_TURN[0], added]);
  expect(withPair([pair(190, 155, 9, 9)], added)).toEqual([added]);
});

test("points that cannot be the same spots are doubted", () => {
  expect(describeMatch(match(QUARTER_TURN), [0.5, 0.25], true)).toContain("turned by 90°");
  expect(describeMatch(match(QUARTER_TURN), [0.5, 0.5], true)).toContain("much further apart");
});
