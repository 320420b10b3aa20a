import { expect, test } from "vitest";
import { IDLE_MS, Stopwatch } from "../src/reading/stopwatch";

function setUp() {
  const clock = { ms: 5000 };
  return { clock, stopwatch: new Stopwatch(() => clock.ms) };
}

test("a case gets the time of all looks at it, and none while it is out of sight", () => {
  const { clock, stopwatch } = setUp();
  for (const [place, ms] of [
    [0, 2000],
    [1, 700],
    [null, 60_000],
    [0, 500],
  ] as const) {
    stopwatch.watch(place);
    clock.ms += ms;
  }
  expect([0, 0, 1].map((place) => stopwatch.takeSeconds(place))).toEqual([2.5, 0, 0.7]);
});

test("a long search counts in full, and a lunch break does not", () => {
  const { clock, stopwatch } = setUp();
  stopwatch.watch(0);
  for (let minute = 0; minute < 10; minute++) {
    clock.ms += 60_000;
    stopwatch.touch();
  }
  clock.ms += 3_600_000;
  expect(stopwatch.takeSeconds(0)).toBe(600 + IDLE_MS / 1000);
});
