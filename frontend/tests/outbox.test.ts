import "fake-indexeddb/auto";
import { expect, test, vi } from "vitest";
import { ApiError } from "../src/shared/api";
import { type Edit, Outbox } from "../src/shared/outbox";

let users = 0;

function setUp(user = String(users++)) {
  const server = { received: [] as unknown[], refuse: (_edit: Edit): number | null => null };
  const outbox = new Outbox(user, async (edit) => {
    const status = server.refuse(edit);
    if (status !== null) throw new ApiError(status, null);
    server.received.push(edit.body.step);
  });
  return { outbox, server, user };
}

test.each([
  [0, "offline"],
  [500, "offline"],
  [401, "signed-out"],
  [403, "signed-out"],
])("after a %i the edits wait, and then go in order", async (status, connection) => {
  const { outbox, server } = setUp();
  server.refuse = () => status;
  for (const step of [1, 2, 3]) outbox.add(1, `/${step % 2}`, { step });
  await outbox.flush();
  expect([outbox.connection, outbox.edits.length]).toEqual([connection, 3]);
  server.refuse = () => null;
  await outbox.flush();
  expect([server.received, outbox.edits]).toEqual([[1, 2, 3], []]);
});

test("a refused edit holds back later ones of its shape, and no others", async () => {
  const { outbox, server } = setUp();
  server.refuse = (edit) => (edit.body.step === 1 ? 409 : null);
  outbox.add(1, "/a", { step: 1 });
  outbox.add(1, "/a", { step: 2 });
  outbox.add(1, "/b", { step: 3 });
  await outbox.flush();
  expect(server.received).toEqual([3]);
  outbox.discard("/a", () => outbox.add(1, "/a", { step: 4 }));
  await outbox.flush();
  expect(server.received).toEqual([3, 4]);
});

test("the same person's next tab sends what was left, and nobody else's does", async () => {
  const closed = setUp();
  closed.server.refuse = () => 0;
  const steps = Array.from({ length: 30 }, (_, step) => step);
  for (const step of steps) closed.outbox.add(1, "/a", { step });
  expect(closed.outbox.atRisk).toBe(true);
  await vi.waitFor(() => expect(closed.outbox.atRisk).toBe(false));
  const next = setUp(closed.user);
  const stranger = setUp();
  for (const { outbox } of [stranger, next]) await outbox.load().then(() => outbox.flush());
  expect([next.server.received, stranger.server.received]).toEqual([steps, []]);
});

test("the browser is asked once to keep its storage, when an edit first has to wait", async () => {
  const persist = vi.fn();
  vi.stubGlobal("navigator", { storage: { persist } });
  const { outbox, server } = setUp();
  outbox.add(1, "/1", { step: 1 });
  await outbox.flush();
  expect(persist).not.toHaveBeenCalled();
  server.refuse = () => 0;
  outbox.add(1, "/1", { step: 2 });
  await outbox.flush();
  await outbox.flush();
  expect(persist).toHaveBeenCalledOnce();
  vi.unstubAllGlobals();
});
