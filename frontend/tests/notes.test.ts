import "fake-indexeddb/auto";
import { expect, test } from "vitest";
import { offerFor, splitAtMentions } from "../src/notes/mentions";
import { isWaiting, Threads } from "../src/notes/threads";
import { ApiError, type api } from "../src/shared/api";
import type { Thread } from "../src/shared/apiTypes";
import { Outbox } from "../src/shared/outbox";

const TEAM = ["Erste Ärztin", "Zweiter Arzt", "lead"];
const STORED = { id: "a", slide: 1, case: null, text: "Serum?", created_at: "today", replies: [] } as unknown as Thread;

function offline(user: string, request: unknown, slide = 1): Threads {
  const outbox = new Outbox(user, () => Promise.reject(new ApiError(0, null)));
  return new Threads({ slide, case: 7 }, outbox, request as typeof api);
}

const listing = (...results: Thread[]) => Promise.resolve({ results, next: null });

test("any word of a name is offered after an @, whatever its accents", () => {
  expect(offerFor("See @", TEAM)).toEqual({ start: 4, names: TEAM });
  expect(offerFor("@arz", TEAM)?.names).toEqual(["Erste Ärztin", "Zweiter Arzt"]);
  expect(offerFor("@Zweiter A", TEAM)?.names).toEqual(["Zweiter Arzt"]);
  for (const text of ["lab@lead", "@lead ", "@ead", "lead"]) expect(offerFor(text, TEAM)).toBeNull();
});

test("a text is split at its mentions", () => {
  expect(splitAtMentions("@lead and @lead?", ["lead", "lead"])).toEqual(["", "@lead", " and ", "@lead", "?"]);
});

test("what waits in the outbox shows where it was written, also in a new tab", async () => {
  const threads = offline("waiting", () => listing(STORED));
  await threads.poll();
  threads.reply(STORED, "Yes");
  threads.add("slide", { text: "Fold", is_question: false });
  threads.add("case", { text: "Recut", is_question: true });
  expect(threads.all.map(isWaiting)).toEqual([false, true, true]);
  expect(threads.get("a")?.replies.map((reply) => reply.text)).toEqual(["Yes"]);

  const sibling = offline("waiting", () => listing(), 2);
  await threads.outbox.flush();
  await sibling.outbox.load();
  expect(sibling.all.map((thread) => thread.text)).toEqual(["Recut"]);
});

test("a note whose answer was lost shows once", async () => {
  let id = "";
  const threads = offline("lost", () => listing({ ...STORED, id }));
  id = threads.add("slide", { text: "Serum?", is_question: false });
  await threads.poll();
  expect(threads.all.map(isWaiting)).toEqual([false]);
});

test("a list that is older than her own change does not undo it", async () => {
  let stored = STORED;
  const threads = offline("stale", async (method: string) => {
    if (method === "PUT") {
      stored = { ...STORED, resolved_at: "now" };
      return { thread: stored, warnings: [] };
    }
    const earlier = stored;
    await new Promise((resolve) => setTimeout(resolve, 5));
    return listing(earlier);
  });
  await Promise.all([threads.poll(), threads.resolve(STORED, true)]);
  expect(threads.get("a")?.resolved_at).toBe("now");
});
