import { afterEach, expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import type { ClickedOutline, Shape } from "../src/shared/apiTypes";
import { ClickOutliner } from "../src/shared/drawing/click/outliner";
import { ViewPreparation } from "../src/shared/drawing/click/preparation";
import type { Prompts } from "../src/shared/drawing/click/server";
import type { Area } from "../src/shared/geometry";
import { openDrawing, ownShape, VIEW } from "./drawingRig";
import { box, DEBRIS, RING, theirShape } from "./viewerRig";

const SMALL = box(0, 0, 20, 10);
const LARGE = box(0, 0, 40, 10);
const ELSEWHERE = box(100, 100, 110, 110);

afterEach(() => void vi.useRealTimers());

function openTool(options = {}) {
  const drawing = openDrawing(options);
  const asked: { classId: number; prompts: Prompts }[] = [];
  const open: { resolve(answer: ClickedOutline): void; reject(error: Error): void }[] = [];
  const outline = (_: unknown, classId: number, prompts: Prompts) => {
    asked.push({ classId, prompts });
    return new Promise<ClickedOutline>((resolve, reject) => open.push({ resolve, reject }));
  };
  const outliner = new ClickOutliner({ outline }, drawing, drawing.messages);
  async function answer(result: Area | Error | null, model_version: number | null = null) {
    await vi.waitUntil(() => open.length, { interval: 5, timeout: 2000 });
    if (result instanceof Error) open.shift()?.reject(result);
    else open.shift()?.resolve({ geometry: result, model_version, note: "" });
    await new Promise((resolve) => setTimeout(resolve));
  }
  const signs = () => outliner.shownPrompts.flatMap(({ points }) => points.map(({ inside }) => inside));
  return { ...drawing, outliner, asked, answer, signs };
}

async function withOutline(options = {}) {
  const tool = openTool(options);
  tool.outliner.click([5, 5], "new", VIEW);
  await tool.answer(SMALL, 3);
  return tool;
}

test("a click stores an outline, and a plain click elsewhere the next", async () => {
  const { outliner, answer, live, asked, selection } = await withOutline();
  outliner.click([105, 105], "new", VIEW);
  await answer(ELSEWHERE);
  expect(live()).toMatchObject([
    { origin: "clicked", model_version: 3, class_id: RING.id, geometry: SMALL },
    { origin: "clicked", model_version: null, geometry: ELSEWHERE },
  ]);
  expect(asked[1]?.prompts.points).toHaveLength(1);
  expect(selection.shape?.geometry).toBe(ELSEWHERE);
});

test("further clicks replace the outline, and undo and redo take their prompts along", async () => {
  const { outliner, answer, sizes, shapes, signs, asked } = await withOutline();
  outliner.click([35, 5], "add", VIEW);
  outliner.click([15, 5], "erase", VIEW);
  await answer(LARGE);
  await answer(box(0, 0, 10, 10));
  expect([sizes(), signs()]).toEqual([[100], [true, true, false]]);
  shapes.undo();
  shapes.undo();
  expect([sizes(), signs()]).toEqual([[200], [true]]);
  shapes.redo();
  outliner.click([45, 5], "add", VIEW);
  expect(asked.at(-1)?.prompts.points.map(({ x }) => x)).toEqual([5, 35, 45]);
});

test.each([
  ["ignores the click", SMALL],
  ["drops the outline so far", ELSEWHERE],
])("Shift adds a separate object where the joint answer %s, and Alt can cut the first again", async (_, joint) => {
  const { outliner, answer, sizes, asked } = await withOutline();
  outliner.click([105, 105], "add", VIEW);
  await answer(joint);
  await answer(ELSEWHERE);
  expect([sizes(), asked.at(-1)?.prompts.points.length]).toEqual([[300], 1]);
  outliner.click([5, 5], "erase", VIEW);
  await answer(SMALL);
  expect(sizes()).toEqual([100]);
});

test("clicks that wait keep the class and plane of their moment, also while the server is busy", async () => {
  const { outliner, answer, live, classes, shapeLayer } = openTool();
  outliner.click([5, 5], "new", VIEW);
  classes.activate(DEBRIS);
  shapeLayer.focus.plane = 2;
  outliner.box([90, 90, 120, 120], "new", VIEW);
  outliner.release();
  classes.activate(RING);
  await answer(new ApiError(429, { detail: "Busy." }));
  expect(outliner.delay).toBe("Busy.");
  await answer(SMALL);
  await answer(ELSEWHERE);
  expect(live()).toMatchObject([
    { class_id: RING.id, plane: null },
    { class_id: DEBRIS.id, plane: 2 },
  ]);
});

test("undo takes back a click that waits, unless she has done something else since", async () => {
  const { outliner, answer, sizes, editor } = openTool();
  outliner.click([5, 5], "new", VIEW);
  expect(outliner.takeBack()).toBe(true);
  outliner.click([105, 105], "new", VIEW);
  editor.draw(box(200, 200, 205, 205), "new", "outline");
  expect(outliner.takeBack()).toBe(false);
  await answer(SMALL);
  await answer(ELSEWHERE);
  expect(sizes()).toEqual([25, 100]);
});

type Tool = Awaited<ReturnType<typeof withOutline>>;
test.each([
  ["an undo", ({ shapes }: Tool) => void shapes.undo(), []],
  ["a deletion", ({ selection }: Tool) => selection.remove(), []],
  ["a later edit", ({ editor }: Tool) => editor.draw(box(0, 0, 5, 10), "erase", "outline"), [150]],
])("a late answer does not overwrite %s", async (_, overtake, left) => {
  const tool = await withOutline();
  tool.outliner.click([35, 5], "add", VIEW);
  overtake(tool);
  await tool.answer(LARGE);
  expect(tool.sizes()).toEqual(left);
  expect(tool.said.join()).toContain("Your click was not used");
});

test("an outline that crosses another joins it, and refining it leaves that one whole", async () => {
  const { outliner, answer, shapes, sizes } = openTool();
  shapes.receive([theirShape({ geometry: box(10, 0, 20, 100) })]);
  outliner.click([5, 5], "new", VIEW);
  await answer(LARGE);
  expect(sizes()).toEqual([1300]);
  outliner.click([35, 5], "erase", VIEW);
  await answer(box(0, 0, 10, 10));
  expect(sizes()).toEqual([1100]);
});

test("an outline that only touches its neighbour stays apart", async () => {
  const { outliner, answer, sizes } = await withOutline();
  outliner.click([30, 5], "new", VIEW);
  await answer(box(18, 0, 40, 10));
  expect(sizes()).toEqual([200, 220]);
});

test.each([
  ["a point", { kind: "point", geometry: { type: "Point", coordinates: [5, 5] } }, 1],
  ["an outline of another class", { class_id: DEBRIS.id, geometry: box(1, 0, 21, 10) }, 1],
  ["something small in it", { class_id: DEBRIS.id, geometry: box(1, 1, 4, 4) }, 2],
  ["an overlapping neighbour", { geometry: box(13, 0, 33, 10) }, 2],
] as [string, Partial<Shape>, number][])("a cell is marked once, where it has %s", async (_, fields, count) => {
  const { outliner, answer, shapes, live } = openTool({ marksObjects: true });
  shapes.receive([ownShape(fields)]);
  outliner.click([5, 5], "new", VIEW);
  await answer(SMALL);
  expect(live()).toHaveLength(count);
});

test("with nothing to refine, Shift adds the object to the selected outline and Alt cuts it out", async () => {
  const { outliner, answer, sizes, asked } = await withOutline();
  outliner.release();
  outliner.click([105, 105], "add", VIEW);
  await answer(ELSEWHERE);
  expect(sizes()).toEqual([300]);
  outliner.release();
  outliner.click([5, 5], "erase", VIEW);
  await answer(box(0, 0, 5, 10));
  expect(sizes()).toEqual([250]);
  expect(asked.at(-1)?.prompts.points).toEqual([{ x: 5, y: 5, inside: true }]);
});

test("a refusal and an empty answer store nothing, and say why", async () => {
  const { outliner, answer, live, said } = openTool();
  outliner.click([5, 5], "new", VIEW);
  outliner.click([105, 105], "new", VIEW);
  await answer(new ApiError(409, { detail: "The weights are missing." }));
  await answer(null);
  expect([live(), outliner.isWaiting]).toEqual([[], false]);
  expect(said).toEqual(["No outline was made. The weights are missing.", expect.stringContaining("No object")]);
});

test("a view is asked about until it is ready, and not again where live help is off", async () => {
  vi.useFakeTimers();
  const prepare = vi.fn().mockResolvedValueOnce({ ready: false }).mockResolvedValueOnce({ ready: true });
  const preparation = new ViewPreparation({ prepare });
  preparation.prepare(VIEW);
  await vi.advanceTimersByTimeAsync(1);
  expect(preparation.state).toBe("preparing");
  await vi.advanceTimersByTimeAsync(9000);
  expect(preparation.state).toBe("ready");
  prepare.mockRejectedValue(new ApiError(409, { detail: "Off." }));
  preparation.prepare(VIEW);
  await vi.advanceTimersByTimeAsync(9000);
  expect([preparation.state, preparation.reason, prepare.mock.calls.length]).toEqual(["unavailable", "Off.", 3]);
});
