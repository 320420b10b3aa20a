import { expect, test } from "vitest";
import { GridLayout, HEADING_PX } from "../src/shared/grid/layout";

const layout = new GridLayout([6, 50_000], 400, 100);

test("each group starts a row of its own under its heading", () => {
  expect(layout.place(5)).toEqual({ left: 100, top: HEADING_PX + layout.tileHeight });
  expect(layout.place(6)).toEqual({ left: 0, top: 2 * HEADING_PX + 2 * layout.tileHeight });
});

test("only the tiles in a stretch are listed, however far down it is", () => {
  const { top } = layout.place(40_006);
  expect(layout.between(top, top + layout.tileHeight)).toEqual([40_006, 40_007, 40_008, 40_009]);
  expect(layout.between(layout.height - 1, layout.height + 500).at(-1)).toBe(50_005);
});

test("up and down keep the column as far as the row has one, across headings too", () => {
  expect([layout.step(3, 1), layout.step(5, 1), layout.step(9, -1), layout.step(2, -1)]).toEqual([5, 7, 5, 2]);
  expect(layout.step(50_005, 1)).toBe(50_005);
});
