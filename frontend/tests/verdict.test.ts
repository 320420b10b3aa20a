import { expect, test } from "vitest";
import { evidence } from "../src/viewer/verdict";

const OBJECTS = { call: "undetermined", score: 0, class_scores: {}, counts: {}, class_ids: [1, 2], map_only_ids: [2] };

test("a version that only maps tissue is not said to have found nothing, once a call is asked for", () => {
  expect(evidence(OBJECTS)).toBe("No findings.");
  expect(evidence({ ...OBJECTS, map_only_ids: [1, 2] })).toBe("");
});
