import { expect, test } from "vitest";
import { type Press, repeats } from "../src/shared/doublePress";

const first: Press = { x: 100, y: 100, time: 5000, byMouse: true };

test("a press soon after another, at the same place, repeats it", () => {
  expect(repeats({ ...first, x: 103, time: 5450 }, first)).toBe(true);
  expect(repeats({ ...first, time: 5550 }, first)).toBe(false);
  expect(repeats(first, null)).toBe(false);
});

test("a finger may land further off than a mouse", () => {
  expect(repeats({ ...first, y: 120 }, first)).toBe(false);
  expect(repeats({ ...first, y: 120, byMouse: false }, first)).toBe(true);
  expect(repeats({ ...first, y: 144, byMouse: false }, first)).toBe(false);
});

test("a slow double click counts if the system says that it is one", () => {
  expect(repeats({ ...first, time: 5850 }, first, 2)).toBe(true);
});

test("a clock that was set back blocks no click", () => {
  expect(repeats({ ...first, time: 1000 }, first)).toBe(false);
});
