import "fake-indexeddb/auto";
import { expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import type { Label } from "../src/shared/apiTypes";
import { Outbox } from "../src/shared/outbox";
import { SlideLabels } from "../src/worklist/slideLabels";

const ME = 7;
let browsers = 0;

/** Stands in for the server. It keeps the user's answer for each slide, and refuses as the real one does. */
class Server {
  answers = new Map<number, string>();
  others: Partial<Label>[] = [];
  failure: (slideId: number) => number | null = () => null;
  writes = 0;

  labels(slide: number): Label[] {
    const answer = this.answers.get(slide);
    const own = answer ? [{ author_id: ME, answer }] : [];
    const consensus = this.others[0]?.consensus ?? answer;
    return [...own, ...this.others].map((label) => ({ ...label, slide, consensus }) as Label);
  }

  put(slide: number, { answer, replaces }: Record<string, unknown>): unknown {
    const status = this.failure(slide);
    if (status !== null) throw new ApiError(status, { detail: "No." });
    if (replaces !== (this.answers.get(slide) ?? ""))
      throw new ApiError(409, { detail: "Newer.", labels: this.labels(slide) });
    this.answers.set(slide, answer as string);
    if (answer !== replaces) this.writes++;
    return { results: this.labels(slide) };
  }
}

async function open(server = new Server(), browser = `worklist-${browsers++}`) {
  const outbox = new Outbox(browser, async (edit) => server.put(edit.slideId ?? 0, edit.body));
  const labels = new SlideLabels(ME, [1, 2], outbox, async (ids) => ids.flatMap((id) => server.labels(id)));
  await outbox.load();
  await labels.refresh();
  return { server, browser, outbox, labels };
}

test("the same answer again changes nothing, while it waits and after it is saved", async () => {
  const { server, outbox, labels } = await open();
  labels.answer(1, "positive");
  labels.answer(1, "positive");
  expect(labels.row(1)).toMatchObject({ mine: "positive", stage: "waiting" });
  await outbox.flush();
  labels.answer(1, "positive");
  await outbox.flush();
  expect(labels.row(1)).toEqual({ mine: "positive", stage: "stored", text: "Saved: positive." });
  expect(server.writes).toBe(1);
  labels.answer(1, "");
  await outbox.flush();
  expect([labels.row(1), server.answers.get(1)]).toEqual([{ mine: "", stage: "stored", text: "" }, ""]);
});

test("answers wait offline, show as waiting after a reload, and are then stored in order", async () => {
  const { server, browser, outbox, labels } = await open();
  server.failure = () => 0;
  labels.answer(1, "positive");
  labels.answer(1, "negative");
  await vi.waitFor(() => expect(labels.status().text).toBe("Offline: 2 edits kept on this computer"));
  outbox.edits = []; // its tab is closed
  const reloaded = await open(server, browser);
  expect(reloaded.labels.row(1)).toMatchObject({ mine: "negative", stage: "waiting" });
  server.failure = () => null;
  await reloaded.outbox.flush();
  expect([server.answers.get(1), reloaded.labels.status().text]).toEqual(["negative", "Saved"]);
});

test("a refusal outlasts the next success and a reload, until it is discarded", async () => {
  const { server, browser, outbox, labels } = await open();
  server.failure = (slide) => (slide === 1 ? 400 : null);
  labels.answer(1, "positive");
  labels.answer(2, "negative");
  await outbox.flush();
  const reloaded = await open(server, browser);
  await reloaded.outbox.flush();
  for (const page of [labels, reloaded.labels]) {
    expect(page.row(1)).toEqual({ mine: "", stage: "refused", text: "Not saved. No." });
    expect([page.row(2).stage, page.status().style]).toEqual(["stored", "bad"]);
  }
  for (const refusal of labels.refusals()) labels.discard(refusal);
  expect([labels.row(1).stage, labels.status().text]).toEqual(["stored", "Saved"]);
});

test("a stale tab shows the newer answer, and replaces it only when she chooses to", async () => {
  const { server, outbox, labels } = await open();
  server.answers.set(1, "negative");
  labels.answer(1, "positive");
  await outbox.flush();
  expect(labels.row(1)).toMatchObject({ mine: "negative", stage: "refused" });
  expect(labels.refusals()[0]?.conflict).toEqual({ stored: "negative", wanted: "positive" });
  labels.answer(1, "positive"); // a slow second click
  await outbox.flush();
  expect(server.answers.get(1)).toBe("negative");
  labels.insist(1, "positive");
  await outbox.flush();
  expect([server.answers.get(1), labels.refusals()]).toEqual(["positive", []]);
});

test("confirming what a stale row shows does not pass for saved", async () => {
  const { server, outbox, labels } = await open();
  labels.answer(1, "positive");
  await outbox.flush();
  server.answers.set(1, "negative");
  labels.answer(1, "positive");
  await outbox.flush();
  expect(labels.refusals()[0]?.conflict).toEqual({ stored: "negative", wanted: "positive" });
});

test.each([
  ["negative", "Saved: positive. The majority says negative, so that is its label. Imported label: negative"],
  ["disputed", "Saved: positive. Experts are split, so it has no label yet. Imported label: negative"],
])("a row says when her answer did not decide (%s)", async (consensus, text) => {
  const { server, outbox, labels } = await open();
  server.others = [{ author: null, author_id: null, answer: "negative", consensus }];
  labels.answer(1, "positive");
  await outbox.flush();
  expect(labels.row(1).text).toBe(text);
});

test("a slow refresh does not hide a label that was saved meanwhile", async () => {
  const server = new Server();
  const outbox = new Outbox("slow", async (edit) => server.put(1, edit.body));
  let respond = (_labels: Label[]) => {};
  const labels = new SlideLabels(ME, [1], outbox, () => new Promise((resolve) => (respond = resolve)));
  const refreshed = labels.refresh();
  labels.answer(1, "positive");
  await outbox.flush();
  respond([]);
  await refreshed;
  expect(labels.row(1).mine).toBe("positive");
});
