import { afterEach, expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import type { DensityClass, Measurement } from "../src/shared/apiTypes";
import { titleOf } from "../src/shared/drawing/selection";
import { areaText, lengthText } from "../src/shared/drawing/sizes";
import { PointTool } from "../src/shared/drawing/tools/point";
import { Ruler } from "../src/shared/drawing/tools/ruler";
import type { Pointer } from "../src/shared/drawing/tools/tool";
import type { Geometry } from "../src/shared/geometry";
import { Basis, type ModelState } from "../src/viewer/measurements/basis";
import { colourAt } from "../src/viewer/measurements/colourScale";
import { Density } from "../src/viewer/measurements/density";
import { Figures } from "../src/viewer/measurements/figures";
import { LiveAnswer } from "../src/viewer/measurements/liveAnswer";
import { tablesOf } from "../src/viewer/measurements/tables";
import { box, openViewer, RING, theirShape } from "./viewerRig";

const MODEL: ModelState = { verdict: null, withheld: false, classes: [], consensus: "" };
const at = (x: number, y: number): Pointer => ({ at: [x, y], pixel: [x, y], mode: "new" });
const settle = () => vi.advanceTimersByTimeAsync(400);
const holdTime = () => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });

afterEach(() => vi.useRealTimers());

function openPanel() {
  holdTime();
  const viewer = openViewer();
  const basis = new Basis(viewer.shapes);
  const asked: (Geometry | undefined)[] = [];
  const figures = new Figures(viewer.shapes, viewer.selection, basis, async (geometry) => {
    asked.push(geometry);
    return { count: 0, classes: [] } as unknown as Measurement;
  });
  viewer.selection.onChange(() => figures.update());
  basis.update(MODEL, null);
  figures.isOpen = true;
  figures.update();
  return { ...viewer, basis, figures, asked };
}

test("lengths and areas have the unit that suits their size", () => {
  expect([500, 3999.9, 5000].map((px) => lengthText(px, 0.25))).toEqual(["125.0 µm", "1.00 mm", "1.25 mm"]);
  expect([40_000, 16e6].map((px) => areaText(px, 0.25))).toEqual(["2,500 µm²", "1 mm²"]);
  expect([lengthText(500, null), areaText(1200, null)]).toEqual(["500 px", "1,200 px²"]);
});

test("the ruler takes a drag or two clicks, and a double click is no distance", () => {
  const kept: unknown[] = [];
  const ruler = new Ruler(
    { sketch() {} },
    () => 1,
    ({ coordinates }) => kept.push(coordinates.flat()),
  );
  const press = (from: Pointer, to = from) => {
    ruler.down(from);
    ruler.up(to);
  };
  press(at(0, 0), at(30, 40));
  press(at(100, 100));
  press(at(101, 100));
  expect(kept).toEqual([[0, 0, 30, 40]]);
  press(at(100, 300));
  expect(kept[1]).toEqual([100, 100, 100, 300]);
});

test("quick clicks mark neighbouring cells, and a double click marks one", () => {
  holdTime();
  const marked: number[] = [];
  const tool = new PointTool(
    () => 1,
    ([x]) => marked.push(x),
  );
  for (const x of [10, 14, 18, 19]) tool.up(at(x, 0));
  expect(marked).toEqual([10, 14, 18]);
});

test("a distance takes no class, and keeps its name through undo", () => {
  const { shapes, selection, classes } = openViewer();
  const geometry: Geometry = {
    type: "LineString",
    coordinates: [
      [0, 0],
      [300, 400],
    ],
  };
  const id = shapes.create({ kind: "distance", class_id: null, geometry, name: "Breslow" });
  selection.choose(id);
  selection.pickClass(RING, () => true);
  selection.remove();
  shapes.undo();
  expect(selection.shape?.class_id).toBeNull();
  expect(selection.shape && titleOf(selection.shape, classes, { mpp: 2 })).toBe("Breslow, 1.00 mm");
});

test("figures are outdated from her edit until the server has measured it", async () => {
  const { figures, shapes, store, asked } = openPanel();
  await settle();
  expect(figures.whole.isCurrent).toBe(true);
  shapes.create({ kind: "outline", class_id: RING.id, geometry: box(0, 0, 5, 5) });
  await settle();
  expect([figures.whole.status, asked.length]).toEqual(["Waiting for your edits to be saved …", 1]);
  await store({ sequence: 4 });
  expect(figures.whole.status).toBe("Updating …");
  await settle();
  expect([figures.whole.isCurrent, asked.length]).toEqual([true, 2]);
});

test("a colleague's edit or another model outdates them, and a distance does not", async () => {
  const { figures, shapes, basis } = openPanel();
  await settle();
  shapes.receive([theirShape({ id: "ruler", kind: "distance", sequence: 2 })]);
  expect(figures.whole.isCurrent).toBe(true);
  shapes.receive([theirShape({ sequence: 3 })]);
  expect(figures.whole.isCurrent).toBe(false);
  await settle();
  basis.update({ ...MODEL, withheld: true }, null);
  figures.update();
  expect(figures.whole.isCurrent).toBe(false);
});

test("a measuring region stays measured while she marks cells, until it is left or deleted", async () => {
  const { figures, shapes, selection, asked } = openPanel();
  const region = theirShape({ id: "region", kind: "measuring", class_id: null, geometry: box(0, 0, 99, 99) });
  shapes.receive([region, theirShape({ kind: "point", geometry: { type: "Point", coordinates: [5, 5] } })]);
  selection.choose("region");
  selection.follow("theirs");
  await settle();
  expect([figures.scope.region?.id, asked]).toEqual(["region", [region.geometry]]);
  figures.leaveRegion();
  expect(figures.scope.region).toBeUndefined();
  selection.choose("region");
  selection.remove();
  expect(figures.scope.region).toBeUndefined();
});

test("a closed panel asks nothing", async () => {
  const { figures, asked } = openPanel();
  figures.isOpen = false;
  figures.update();
  await settle();
  expect(asked).toEqual([]);
});

test("a late answer is never taken for the current one, nor for one about something else", async () => {
  holdTime();
  const pending: ((value: string) => void)[] = [];
  const about = (subject: string) => ({ subject, ask: () => new Promise<string>((resolve) => pending.push(resolve)) });
  const answer = new LiveAnswer<string>(() => {});
  answer.follow(about("a"), "1");
  await settle();
  answer.follow(about("a"), "2");
  pending.shift()?.("a at 1");
  await settle();
  expect([answer.value, answer.isCurrent]).toEqual(["a at 1", false]);
  answer.follow(about("b"), "2");
  pending.shift()?.("a at 2");
  await settle();
  expect(answer.value).toBeNull();
  pending.shift()?.("b at 2");
  await settle();
  expect([answer.value, answer.isCurrent]).toEqual(["b at 2", true]);
});

test("a lost connection is named, and the question asked again at the next poll", async () => {
  holdTime();
  const ask = vi.fn().mockRejectedValueOnce(new ApiError(0, null)).mockResolvedValue(7);
  const answer = new LiveAnswer<number>(() => {});
  answer.follow({ subject: "a", ask }, "1");
  await settle();
  expect([answer.status, ask.mock.calls.length]).toEqual([expect.stringContaining("cannot be reached"), 1]);
  answer.retry();
  await settle();
  expect(answer.value).toBe(7);
});

test("while a draft is shown, the figures say that they are the promoted version's", () => {
  const { basis } = openPanel();
  const answer = { source: "Version 3", version: 3 };
  basis.update(MODEL, 3);
  expect(basis.credit(answer)).toBe("Source: Version 3.");
  basis.update(MODEL, 4);
  expect(basis.credit(answer)).toBe(
    "Source: Version 3. The overlay shows version 4, but figures come from the one in use.",
  );
});

test("a class that is only drawn says so, and an undefined figure is no zero", () => {
  const none = { colour: "", area: null, share: null, count: null, density: null, fraction: null, complete: false };
  const classes = [
    { ...none, name: "mitosis", complete: true, count: 0, density: 0 },
    { ...none, name: "debris", count: 2 },
    { ...none, name: "dust" },
  ];
  const [table, ...others] = tablesOf({ classes, complete: true, density_unit: "per mm²" } as Measurement);
  expect(table?.rows.map(({ name, cells }) => [name, ...cells].join(" "))).toEqual([
    "mitosis 0 0 –",
    "debris (drawn) 2 – –",
  ]);
  expect(others).toEqual([]);
});

test("the density map is of the shown types, or of the chosen class", async () => {
  const { basis } = openPanel();
  const classes = [1, 2, 3, 4].map((id): DensityClass => ({ id, name: "", is_region: id === 3, is_learnt: id < 4 }));
  const map = vi.fn().mockResolvedValue({});
  const hidden = new Set<number>();
  const server = { classes: async () => ({ classes }), map, hotSpot: vi.fn() };
  const density = new Density(basis, server, (id) => hidden.has(id));
  density.showsMap = true;
  for (const change of [() => {}, () => hidden.add(1), () => Object.assign(density, { chosenId: 3, radius: 50 })]) {
    change();
    density.update();
    await settle();
  }
  expect(map.mock.calls.flat()).toEqual(["class_id=1&class_id=2", "class_id=2", "class_id=3&radius=50"]);
  expect(server.hotSpot).not.toHaveBeenCalled();
});

test("a higher density is always lighter, whichever of red and green the eye lacks", () => {
  const colours = Array.from({ length: 21 }, (_, step) => colourAt(step / 20));
  for (const redShare of [0, 0.25, 0.4]) {
    const lightness = colours.map(([red, green]) => redShare * red + (1 - redShare) * green);
    expect(lightness).toEqual(lightness.toSorted((a, b) => a - b));
  }
  expect(colours[0]?.[3]).toBe(0);
});
