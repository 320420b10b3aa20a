import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import type { Draft, Shape } from "../src/shared/apiTypes";
import type { Area, Box, ShownView } from "../src/shared/geometry";
import { boxOf } from "../src/shared/slide/frame";
import { areaAround } from "../src/shared/slide/orientation";
import { Acceptance, MOST_SHAPES } from "../src/viewer/livePreview/acceptance";
import { DraftFeed, type ShownDraft } from "../src/viewer/livePreview/draftFeed";
import { StandIn } from "../src/viewer/livePreview/standIn";
import type { Mark } from "../src/viewer/markTable";
import { openDrawing, ownShape, SLIDE, VIEW } from "./drawingRig";
import { box, DEBRIS, RING, SCHIZONT, theirShape } from "./viewerRig";

function draftOf(areas: Area[], fields: Partial<ShownDraft> = {}): ShownDraft {
  const shapes = areas.map((geometry) => ({ class_id: RING.id, geometry }));
  const about = { state: "a", unchanged: false, pending: false, sequence: 1, note: "", based_on: null, objects: false };
  return { ...about, bounds: VIEW.bounds, shapes, view: VIEW, ...fields };
}

describe("asking for the draft", () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  function openFeed() {
    const page = { view: VIEW as ShownView | null, answer: draftOf([box(0, 0, 9, 9)]) as Draft | ApiError };
    const known: string[] = [];
    const feed = new DraftFeed({
      view: () => page.view,
      async ask(_, state) {
        known.push(state);
        await new Promise((resolve) => setTimeout(resolve, 100));
        if (page.answer instanceof ApiError) throw page.answer;
        return state === page.answer.state ? { ...page.answer, unchanged: true, shapes: [] } : page.answer;
      },
    });
    feed.refresh();
    return { feed, page, known };
  }

  test("edits during a request make one more request, and then it polls", async () => {
    const { feed, known } = openFeed();
    feed.refresh();
    feed.refresh();
    expect(known).toEqual([""]);
    await vi.advanceTimersByTimeAsync(300);
    expect(known).toEqual(["", "a"]);
    await vi.advanceTimersByTimeAsync(2100);
    expect([known.length, feed.draft?.shapes.length, feed.isBehind]).toEqual([3, 1, false]);
  });

  test("the last draft stays while the server reads, which is asked again at once", async () => {
    const { feed, page, known } = openFeed();
    await vi.advanceTimersByTimeAsync(100);
    page.answer = draftOf([], { state: "b", pending: true });
    feed.refresh();
    await vi.advanceTimersByTimeAsync(400);
    expect([known, feed.draft?.shapes.length, feed.isBehind]).toEqual([["", "a", "b", "b", "b"], 1, true]);
  });

  test("nothing is asked while no view is wanted, or after the server has said that it is off", async () => {
    const { feed, page, known } = openFeed();
    page.view = null;
    await vi.advanceTimersByTimeAsync(9000);
    expect(known).toHaveLength(1);
    page.view = VIEW;
    page.answer = new ApiError(409, { detail: "Off." });
    await vi.advanceTimersByTimeAsync(9000);
    feed.refresh();
    expect([known.length, feed.isOff, feed.draft]).toEqual([2, true, null]);
  });

  test("the draft of one plane is never shown on another", async () => {
    const { feed, page } = openFeed();
    await vi.advanceTimersByTimeAsync(2150);
    page.view = { ...VIEW, plane: 1 };
    feed.refresh();
    await vi.advanceTimersByTimeAsync(60);
    expect(feed.draft).toBeNull();
    await vi.advanceTimersByTimeAsync(200);
    expect(feed.draft?.view.plane).toBe(1);
  });

  test("a change that came unasked is not taken as seen for a moment", async () => {
    const { feed, page } = openFeed();
    await vi.advanceTimersByTimeAsync(100);
    expect(feed.hasJustChanged).toBe(false);
    page.answer = draftOf([box(0, 0, 50, 50)], { state: "b" });
    await vi.advanceTimersByTimeAsync(2200);
    expect(feed.hasJustChanged).toBe(true);
    await vi.advanceTimersByTimeAsync(500);
    expect(feed.hasJustChanged).toBe(false);
  });
});

describe("accepting the draft", () => {
  const SCREEN = box(...VIEW.bounds);

  function accepted(stored: Shape[], draft: ShownDraft, region: Box = VIEW.bounds, seen = SCREEN) {
    const drawing = openDrawing();
    drawing.shapes.receive(stored);
    const acceptance = new Acceptance(drawing, SLIDE);
    const message = acceptance.accept(draft, box(...region), seen);
    const made = drawing.live().filter(({ origin }) => origin === "preview");
    return { ...drawing, acceptance, message, made };
  }

  test("areas are cut to the region and to the draft's bounds, and one undo takes all back", () => {
    const draft = draftOf([box(0, 0, 100, 10), box(0, 20, 100, 60), box(0, 70, 9, 80)], { bounds: [0, 0, 900, 40] });
    const { sizes, shapes, message } = accepted([], draft, [0, 0, 50, 600]);
    expect(sizes()).toEqual([500, 1000]);
    expect(message).toBe("Accepted 2 shapes (2 ring). One undo takes that back.");
    shapes.undo();
    expect(sizes()).toEqual([]);
  });

  test("a turned view gives nothing that is off the screen, and no object that its edge cuts", () => {
    const diamond = areaAround([300, 300], [200, 200], { degrees: 45, flipped: false });
    const [whole] = accepted([], draftOf([box(0, 0, 600, 600)]), VIEW.bounds, diamond).sizes();
    expect(whole).toBeCloseTo(200 * 200, -1);
    const cells = [box(290, 290, 300, 300), box(170, 170, 190, 190), box(222, 222, 252, 252)];
    expect(accepted([], draftOf(cells, { objects: true }), VIEW.bounds, diamond).sizes()).toEqual([100]);
  });

  test.each([
    ["another class", ownShape({ class_id: DEBRIS.id })],
    ["a colleague's outline", theirShape()],
    ["a rejected finding", ownShape({ class_id: null, origin: "rejected" })],
    ["a fully annotated region", ownShape({ kind: "reviewed", class_id: null })],
  ])("%s is left out, and stays as it is", (_, stored) => {
    const { sizes, waiting } = accepted([stored], draftOf([box(0, 0, 30, 10)]));
    expect([sizes(), waiting().length]).toEqual([[100, 200], 1]);
  });

  test("her outline and the parts that overlap it become one shape that is marked, and only once", () => {
    const draft = draftOf([box(0, 0, 35, 10), box(45, 0, 80, 10)]);
    const { sizes, made, acceptance, shapes } = accepted([ownShape({ geometry: box(30, 0, 50, 10) })], draft);
    expect([sizes(), made.length]).toEqual([[800], 1]);
    expect(acceptance.accept(draft, SCREEN, SCREEN)).toContain("Nothing was stored");
    shapes.undo();
    expect(sizes()).toEqual([200]);
  });

  test("a small, exact outline is not made fatter, however much larger the draft of it is", () => {
    const exact = ownShape({ geometry: box(20, 20, 35, 45) });
    expect(accepted([exact], draftOf([box(10, 10, 45, 55)])).sizes()).toEqual([375]);
  });

  test("a thin rim around an outline is dropped, but a thin object is kept", () => {
    const { sizes } = accepted([theirShape()], draftOf([box(0, 0, 11, 11), box(50, 0, 51, 30)]));
    expect(sizes()).toEqual([100, 30]);
  });

  test("cells are stored whole, if their centre is inside and they are neither marked nor cut", () => {
    const whole = [box(0, 0, 10, 10), box(9, 0, 19, 10), box(92, 0, 102, 10)];
    const others = [box(97, 20, 107, 30), box(20, 90, 30, 100), box(40, 40, 50, 50), box(60, 60, 70, 70)];
    const stored = [
      theirShape({ id: "mark", kind: "point", geometry: { type: "Point", coordinates: [45, 45] } }),
      theirShape({ id: "done", kind: "reviewed", class_id: null, geometry: box(62, 62, 80, 80) }),
    ];
    const draft = draftOf([...whole, ...others], { objects: true, bounds: [0, 0, 200, 100] });
    const { made } = accepted(stored, draft, [0, 0, 100, 100]);
    expect(made.map(({ geometry }) => boxOf(geometry))).toEqual(whole.map(boxOf));
  });

  test("too many shapes are refused as a whole", () => {
    const cells = Array.from({ length: MOST_SHAPES + 1 }, (_, at) => box(at, 0, at + 1, 5));
    const { made, message } = accepted([], draftOf(cells, { objects: true }));
    expect([made, message]).toEqual([[], expect.stringContaining("Choose a smaller region")]);
  });
});

test("a draft drops the version's findings only after her correction, and only where it has looked", () => {
  const standIn = new StandIn(openDrawing().classes);
  const drops = (place: Box, classId = RING.id) => standIn.drops({ box: place, classId, faint: false } as Mark);
  standIn.show(draftOf([box(0, 0, 10, 10)], { based_on: 2, bounds: [0, 0, 100, 100] }));
  expect(drops([50, 50, 60, 60])).toBe(false);
  standIn.corrected();
  expect([drops([50, 50, 60, 60]), drops([2, 2, 8, 8], DEBRIS.id)]).toEqual([true, true]);
  expect([drops([2, 2, 8, 8], SCHIZONT.id), drops([95, 95, 105, 105])]).toEqual([false, false]);
  standIn.show(draftOf([]));
  expect([standIn.bounds, drops([50, 50, 60, 60])]).toEqual([null, false]);
});
