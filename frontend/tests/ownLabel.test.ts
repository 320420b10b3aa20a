import { expect, test } from "vitest";
import { openViewer } from "./viewerRig";

const mine = (answer: string) => ({ author: "annotator", author_id: 7, answer });
const theirs = (answer: string) => ({ author: "colleague", author_id: 8, answer });

test("a label waits until the server has it, and an older poll does not take it away", async () => {
  const { label, outbox, saveState, said, reply } = openViewer();
  const slowPoll = label.startPoll();
  label.give("positive");
  await outbox.flush();
  expect([label.answer, label.note]).toEqual(["positive", "Your answer is waiting to be saved"]);
  expect(saveState.summary.text).toContain("Offline: 1 edit");
  await reply(() => ({ results: [mine("positive")] }));
  slowPoll([], "");
  expect([label.answer, label.note]).toEqual(["positive", ""]);
  expect(said).toEqual(["Your label positive is waiting to be saved …", "You have labelled this slide positive."]);
});

test("where a later answer of hers stands, that one is shown", async () => {
  const { label, said, reply } = openViewer();
  label.give("positive");
  await reply(() => ({ results: [mine("negative")] }));
  expect(label.answer).toBe("negative");
  expect(said.at(-1)).toBe("A later answer of yours, from another tab, stands. You have labelled this slide negative.");
});

test("a stale viewer names the label that it showed, and learns of the newer one that stays", async () => {
  const { label, said, refuse, waiting } = openViewer();
  label.give("positive");
  expect(waiting()).toMatchObject([{ answer: "positive", replaces: "" }]);
  await refuse(409, { detail: "Meanwhile you have labelled it negative.", labels: [mine("negative")] });
  expect([label.answer, waiting()]).toEqual(["negative", []]);
  expect(said.at(-1)).toBe("Your label positive was not saved. Meanwhile you have labelled it negative.");
  label.give("positive");
  label.give("");
  expect(waiting()).toMatchObject([{ replaces: "negative" }, { replaces: "positive" }]);
});

test("a refused label is not shown as hers, and does not hold up the next", async () => {
  const { label, refuse, reply } = openViewer();
  label.startPoll()([mine("negative")], "negative");
  label.give("yeast");
  await refuse(400, { detail: "No such label." });
  expect([label.answer, label.note]).toEqual(["negative", "Your last answer was not saved"]);
  label.give("positive");
  await reply(({ body }) => ({ results: [mine(body.answer as string)] }));
  expect([label.answer, label.isWaiting]).toEqual(["positive", false]);
});

test("beside other people's labels, she sees what the slide counts as", () => {
  const { label } = openViewer();
  label.startPoll()([mine("positive"), theirs("negative")], "disputed");
  expect(label.note).toBe("colleague: negative · The slide counts as disputed");
});
