import "fake-indexeddb/auto";
import { expect, test, vi } from "vitest";
import { ItemStore, type StoredLabels } from "../src/gallery/itemStore";
import { Labelling } from "../src/gallery/labelling";
import { Parts } from "../src/gallery/parts";
import { tileContentOf } from "../src/gallery/tileContent";
import { ApiError } from "../src/shared/api";
import type { GalleryItem } from "../src/shared/apiTypes";
import { type Edit, Outbox } from "../src/shared/outbox";

const CHOICES = ["ring", "debris", "parasite"].map((name, index) => {
  return { name, key: "", colour: "", class_id: index + 1, provisional: name === "parasite" };
});
let browsers = 0;

/** Stands in for the server. `majority` has the labels that other people have decided. */
class Server {
  answers = new Map<string, string>();
  majority = new Map<string, string>();
  gone: string[] = [];
  failure: (edit: Edit) => number | null = () => null;
  received: string[] = [];

  stored(key: string): StoredLabels {
    const answer = this.answers.get(key) ?? "";
    const mine = answer === "parasite" ? "" : answer;
    const decided = this.majority.get(key);
    const label = decided ?? mine;
    const others = decided ? [`Imported: ${decided}`] : [];
    return { key, mine, label, provisional: label ? "" : answer, others, approval: "approved" };
  }

  put(edit: Edit): unknown {
    const status = this.failure(edit);
    if (status !== null) throw new ApiError(status, { detail: "No." });
    this.received.push(edit.id);
    const { keys, answer, replaces } = edit.body as {
      keys: string[];
      answer: string;
      replaces: Record<string, string>;
    };
    const present = keys.filter((key) => !this.gone.includes(key));
    const superseded = present.filter((key) => replaces[key] !== this.stored(key).mine);
    for (const key of present) {
      if (!superseded.includes(key)) this.answers.set(key, answer);
    }
    const gone = keys.filter((key) => !present.includes(key));
    return { gone, superseded, refused: {}, items: present.map((key) => this.stored(key)) };
  }
}

async function open(server = new Server(), browser = `gallery-${browsers++}`) {
  const outbox = new Outbox(browser, async (edit) => server.put(edit));
  const itemOf = (key: string) => ({ ...server.stored(key), guess: "ring", sureness: null }) as GalleryItem;
  const items = new ItemStore(async (keys) => keys.map(itemOf));
  const labelling = new Labelling("/labels/", CHOICES, items, outbox);
  await outbox.load();
  await items.load(["a", "b"]);
  const tile = (key: string) => {
    const { tag, caption } = tileContentOf(itemOf(key), labelling.state(key), CHOICES);
    return [tag.text, tag.style, caption];
  };
  const label = async (keys: string[], answer: string) => {
    labelling.label(keys, answer);
    await outbox.flush();
  };
  return { server, browser, outbox, labelling, tile, label };
}

test("Parasite on an imported stage shows the stage that stays, and says why", async () => {
  const { server, outbox, labelling, tile } = await open();
  server.majority.set("a", "ring");
  labelling.label(["a"], "parasite");
  expect(tile("a")).toEqual(["Parasite", "waiting", "Ring"]);
  await outbox.flush();
  expect(tile("a")).toEqual(["Ring", "", "Ring"]);
  expect(labelling.remark).toBe("Parasite leaves the class open, so Ring stays (Imported: ring).");
});

test.each([
  ["ring", ["Ring", "", "You: Debris"], "but Ring stays"],
  ["disputed", ["Experts are split", "disputed", "You: Debris"], "but the experts are split"],
])("a tile shows the consensus %s, and her own opinion beside it", async (consensus, shown, remark) => {
  const { server, labelling, tile, label } = await open();
  server.majority.set("a", consensus);
  await label(["a"], "debris");
  expect(tile("a")).toEqual(shown);
  expect(labelling.remark).toContain(remark);
  await label(["b"], "debris");
  expect([tile("b"), labelling.remark]).toEqual([["Debris", "", "Ring"], ""]);
});

test("waiting labels show after a reload, and each replaces the one before it", async () => {
  const { server, browser, outbox, labelling } = await open();
  server.failure = () => 0;
  for (const answer of ["ring", "parasite", "debris"]) labelling.label(["a"], answer);
  await vi.waitFor(() => expect(labelling.status().text).toBe("Offline: 3 edits kept on this computer"));
  outbox.edits = []; // its tab is closed
  const reloaded = await open(server, browser);
  expect(reloaded.tile("a")).toEqual(["Debris", "waiting", "Ring"]);
  server.failure = () => null;
  await reloaded.outbox.flush();
  expect([reloaded.tile("a"), reloaded.labelling.status().text]).toEqual([["Debris", "", "Ring"], "Saved"]);
});

test("a stale tab shows her newer label, its undo leaves that alone, and a second try replaces it", async () => {
  const { server, outbox, labelling, tile, label } = await open();
  server.answers.set("a", "debris");
  await label(["a", "b"], "ring");
  expect([tile("a"), labelling.status().text]).toEqual([["Debris", "", "Not saved"], "Not all saved"]);
  labelling.undo();
  await outbox.flush();
  expect([...server.answers.values()]).toEqual(["debris", ""]);
  await label(["a"], "ring");
  expect([tile("a"), labelling.problems.length]).toEqual([["Ring", "", "Ring"], 1]);
  labelling.dismissProblems();
  expect(labelling.status().text).toBe("Saved");
});

test("a refused label is marked, and the later ones go on under their own ids", async () => {
  const { server, outbox, labelling, tile } = await open();
  server.failure = (edit) => (edit.body.answer === "debris" ? 400 : null);
  labelling.label(["a"], "debris");
  labelling.label(["b"], "ring");
  const later = outbox.edits[1]?.id;
  await outbox.flush();
  expect([tile("a"), tile("b")[0], server.received]).toEqual([["", "", "Not saved"], "Ring", [later]]);
  expect(labelling.problems).toEqual(["Not saved for 1 picture of the gallery. No."]);
});

test("a removed object is shown as removed", async () => {
  const { server, tile, label } = await open();
  server.gone = ["a"];
  await label(["a"], "ring");
  expect(tile("a")).toEqual(["Removed", "bad", "Not saved"]);
});

test("undo goes back through the provisional class to no label", async () => {
  const { outbox, labelling, tile, label } = await open();
  await label(["a"], "parasite");
  await label(["a"], "ring");
  const shown = [];
  while (labelling.undo().length) {
    await outbox.flush();
    shown.push(tile("a").slice(0, 2));
  }
  expect(shown).toEqual([
    ["Parasite", "provisional"],
    ["", ""],
  ]);
});

test("the model is right only about tiles that have shown its guess", async () => {
  const { server, outbox, labelling } = await open();
  expect(labelling.confirm(["a", "not loaded"])).toEqual(["a"]);
  await outbox.flush();
  expect([...server.answers]).toEqual([["a", "ring"]]);
  expect(labelling.remark).toBe("1 picture showed no answer of the model, and so got no label.");
});

test("an item that was asked for before its label was saved does not hide that label", async () => {
  const server = new Server();
  const old = server.stored("a") as GalleryItem;
  let respond = (_items: GalleryItem[]) => {};
  const items = new ItemStore(() => new Promise((resolve) => (respond = resolve)));
  const loaded = items.load(["a"]);
  items.receiveSaved(["a"], [{ ...old, label: "ring" }]);
  respond([old]);
  await loaded;
  expect(items.stored("a").label).toBe("ring");
});

test("a group is reached in this part, unless it is not there or may begin earlier", () => {
  const group = (start: string, keys: string[]) => ({ name: start, count: 5, start, keys });
  const parts = new Parts();
  parts.enter(["x"], { groups: [group("0", []), group("1", ["a"]), group("2", ["b"])], next: "y" });
  expect([0, 1, 2].map((index) => parts.startOf(index))).toEqual([
    { trail: ["x", "0"] },
    { trail: ["x", "1"] },
    { place: 1 },
  ]);
  expect([parts.previous, parts.next, parts.total]).toEqual([[], ["x", "y"], 15]);
});
