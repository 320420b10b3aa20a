import { describe, expect, test } from "vitest";
import type { SeenArea } from "../src/shared/apiTypes";
import { rectangle, sizeOf } from "../src/shared/slide/clipping";
import { glassColour, TRUE_COLOURS, tablesOf } from "../src/shared/slide/colours";
import { AS_SCANNED, areaAround, mirrored, ontoScreen, ontoSlide, turnedBy } from "../src/shared/slide/orientation";
import { ColourMemory } from "../src/shared/view/colourMemory";
import { Figure, type FrozenView } from "../src/viewer/snapshot/figure";
import { Trace } from "../src/viewer/trace/trace";

describe("orientation", () => {
  const askew = { degrees: 35, flipped: true };

  test("a flip swaps left and right on the screen, however the slide lies", () => {
    const [right, down] = ontoScreen([3, 4], askew);
    expect(ontoScreen([3, 4], mirrored(askew))).toEqual([expect.closeTo(-right), expect.closeTo(down)]);
    expect(ontoSlide([right, down], askew)).toEqual([expect.closeTo(3), expect.closeTo(4)]);
  });

  test("quarter turns come round, and leave a view an exact rectangle", () => {
    expect(turnedBy(turnedBy(AS_SCANNED, -90), -270)).toEqual(AS_SCANNED);
    const [ring = []] = areaAround([100, 100], [40, 20], { degrees: 90, flipped: false }).coordinates;
    expect(ring.slice(0, 4).join(" ")).toBe("90,120 90,80 110,80 110,120");
  });
});

describe("colours", () => {
  const patch = (...pixels: number[][]) => ({ data: Uint8ClampedArray.from(pixels.flat()) });

  test("true colours need no tables, and gamma moves only the middle tones", () => {
    expect(tablesOf(TRUE_COLOURS)).toBeNull();
    const [red] = tablesOf({ ...TRUE_COLOURS, gamma: 2 }) ?? [];
    expect([0, 64, 255].map((value) => red?.[value])).toEqual([0, 128, 255]);
  });

  test("only an even, pale patch of the slide passes for glass", () => {
    expect(glassColour(patch([220, 210, 180, 255], [0, 0, 0, 0]))).toEqual([220, 210, 180]);
    expect(glassColour(patch([220, 110, 190, 255]))).toBeNull();
    expect(glassColour(patch([240, 240, 240, 255], [200, 200, 200, 255]))).toBeNull();
    expect(glassColour(patch([0, 0, 0, 0]))).toBeNull();
  });

  test("they follow her to the next slide, but the white of this one's glass does not", () => {
    const stored = new Map<string, string>();
    const storage = { getItem: (key: string) => stored.get(key) ?? null, setItem: stored.set.bind(stored) };
    const memory = new ColourMemory(storage, "hers");
    memory.remember({ ...TRUE_COLOURS, gamma: 2, white: [200, 200, 200] }, 7);
    expect([memory.recall(7).white, memory.recall(8)]).toEqual([[200, 200, 200], { ...TRUE_COLOURS, gamma: 2 }]);
  });
});

describe("the trace", () => {
  const view = rectangle([0, 0], [100, 100]);

  function traceWith(add: (seen: SeenArea) => Promise<unknown>) {
    const load = async (): Promise<SeenArea[]> => [{ power: 20, area: rectangle([0, 0], [50, 100]) }];
    return new Trace({ load, add, clear: async () => {} }, rectangle([0, 0], [1000, 1000]));
  }

  test("shows each place at its highest power, and sends only what is new", async () => {
    const sent: number[] = [];
    const trace = traceWith(async ({ power }) => sent.push(power));
    for (const magnification of [2, 9.8, 15, 5]) await trace.add(view, magnification);
    expect(sent).toEqual([10]);
    expect(trace.parts.map(({ power, area }) => `${power}: ${sizeOf(area)}`)).toEqual(["20: 5000", "10: 5000"]);
  });

  test("leaves out a view that the server has not stored", async () => {
    const trace = traceWith(() => Promise.reject(new Error("offline")));
    await expect(trace.add(view, 40)).rejects.toThrow();
    expect(trace.parts.map(({ power }) => power)).toEqual([20]);
  });
});

describe("a figure", () => {
  const view: FrozenView = { centre: [5000, 5000], size: [4000, 2000], orientation: { degrees: 45, flipped: false } };
  const figure = new Figure(view, { widthMm: 85, dpi: 300, aspect: 1 });

  test("has the pixels of its print size, and a bar of a round length", () => {
    expect([figure.width, figure.height]).toEqual([1004, 1004]);
    expect(figure.scaleBar(0.5)).toEqual({ text: "200 µm", pixels: expect.closeTo(200.8) });
    expect(figure.scaleBar(4).text).toBe("1 mm");
  });

  test("shows neither what lies in the corners of its box, nor a bare outline all around it", () => {
    const around = rectangle([0, 0], [9000, 9000]);
    expect(figure.shows(rectangle([3600, 3600], [3900, 3900]))).toBe(false);
    expect(figure.shows(rectangle([3600, 4900], [3900, 5100]))).toBe(true);
    expect([figure.shows(around), figure.shows(around, true)]).toEqual([false, true]);
  });
});
