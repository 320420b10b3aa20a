import { afterEach, expect, test, vi } from "vitest";
import { Finishing, TIME_TO_LOOK_MS } from "../src/viewer/finishing";

function openSlide({ saves = true, hasUnsentNote = false, isTouched = true, answer = Response.json({}) } = {}) {
  const happened: string[] = [];
  vi.stubGlobal("document", { cookie: "", body: { dataset: {} } });
  vi.stubGlobal("fetch", async (_: string, { body }: { body: string }) => {
    happened.push(body);
    return answer;
  });
  const page = {
    showUnsentNote: () => hasUnsentNote,
    save: async () => saves,
    show: (finished: boolean) => void happened.push(finished ? "finished" : "unfinished"),
    goOn: async () => void happened.push("gone on"),
  };
  const finishing = new Finishing(7, page, { advise: (text) => happened.push(text) });
  finishing.isTouched = isTouched;
  return { happened, finishing };
}

afterEach(() => {
  vi.unstubAllGlobals();
  vi.useRealTimers();
});

test("a press that spills over from the slide before does not finish one that she has not seen", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  const { happened, finishing } = openSlide({ isTouched: false });
  for (let press = 0; press < 5; press++) {
    vi.advanceTimersByTime(TIME_TO_LOOK_MS / 2);
    await finishing.finish();
  }
  expect(happened).toEqual(Array(5).fill(expect.stringContaining("not finished")));
  vi.advanceTimersByTime(TIME_TO_LOOK_MS);
  await finishing.finish();
  expect(happened.at(-1)).toBe("gone on");
});

test("a half-written note keeps the slide open", async () => {
  const { happened, finishing } = openSlide({ hasUnsentNote: true });
  await finishing.finish();
  expect(happened).toEqual([expect.stringContaining("Send your note first")]);
});

test("a second press while the first is under way does nothing", async () => {
  const { happened, finishing } = openSlide();
  await Promise.all([finishing.finish(), finishing.finish(), finishing.reopen()]);
  expect(happened).toEqual(['{"finished":true}', "finished", "gone on"]);
});

test("a slide with unsaved work stays open and unfinished", async () => {
  const { happened, finishing } = openSlide({ saves: false });
  await finishing.finish();
  expect(happened).toEqual([expect.stringContaining("not finished")]);
});

test("she stays and reads why, if the slide is no longer hers", async () => {
  const { happened, finishing } = openSlide({ answer: Response.json({ detail: "Not yours." }, { status: 400 }) });
  await finishing.finish();
  expect(happened).toEqual(['{"finished":true}', "Not yours."]);
});
