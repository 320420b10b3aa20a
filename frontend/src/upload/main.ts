/** Adding slides: pick, upload, then start the import. */
import { ApiError, api, headers } from "../shared/api";
import { button, byId, counted, element, roughly } from "../shared/dom";
import { chosenIn, droppedIn, type Picked } from "./picking";
import { earlierUploads, identity, send, stampOf } from "./sending";

const AT_ONCE = 3;
const NAMES_SHOWN = 3;
/** A table that she picks herself has any name. One that comes along in a folder may be about something else. */
const MANIFEST = /(^[^/]+|\/manifest)\.(csv|tsv|xlsx)$/i;

const form = byId<HTMLFormElement>("upload");
const project = `/api/projects/${form.dataset.project}/`;
const endpoint = `${project}uploads/`;
const manifest = form.elements.namedItem("manifest") as HTMLInputElement;
const chosen = new Map<string, File>();
let busy = false;
let manifestCameAlong = false;
manifest.addEventListener("change", () => {
  manifestCameAlong = false;
});

function show(id: string, ...content: (Node | string)[]): void {
  byId(id).hidden = !content.length;
  byId(id).replaceChildren(...content);
}

function complain(error: Error): void {
  show("upload-problem", error.message);
}

function sized(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function named(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(", ") + (more > 0 ? ` and ${more.toLocaleString("en")} more` : "");
}

function sum(numbers: Iterable<number>): number {
  return [...numbers].reduce((total, each) => total + each, 0);
}

/** Why these cannot join what is chosen, if they cannot. Nothing may replace or lose anything unsaid. */
function objectionTo(picked: Picked[], tables: Picked[]): string | undefined {
  const differs = (file: File, other?: File) =>
    other && (other.size !== file.size || other.lastModified !== file.lastModified);
  const [namesake] = picked.find(([name, file]) => differs(file, chosen.get(name))) ?? [];
  if (namesake) return `Another ${namesake} is chosen already. Upload that first, or add the folders that hold them.`;
  const first = manifest.files?.[0] ?? tables[0]?.[1];
  const [second] = tables.find(([, file]) => differs(file, first)) ?? [];
  const herOwnChoice = manifest.files?.length && !manifestCameAlong;
  if (second && !herOwnChoice)
    return `${second} is a second manifest. Upload one folder at a time, or first choose a manifest for all.`;
}

function add(picked: Picked[]): void {
  if (busy) return;
  const tables = picked.filter(([name]) => MANIFEST.test(name));
  const objection = objectionTo(picked, tables);
  if (objection) {
    show("upload-problem", objection);
    return;
  }
  if (tables[0] && !manifest.files?.length) {
    const transfer = new DataTransfer();
    transfer.items.add(tables[0][1]);
    manifest.files = transfer.files;
    manifestCameAlong = true;
  }
  for (const [name, file] of picked) if (!MANIFEST.test(name)) chosen.set(name, file);
  const size = sized(sum([...chosen.values()].map((file) => file.size)));
  const text = element(
    "span",
    { className: "spacer" },
    `${counted(chosen.size, "file")}, ${size}: ${named([...chosen.keys()])}`,
  );
  const clear = button("Clear", () => {
    if (busy) return;
    chosen.clear();
    if (manifestCameAlong) manifest.value = "";
    add([]);
  });
  show("chosen", ...(chosen.size ? [text, clear] : []));
  show("upload-problem");
}

async function showUnfinished(): Promise<void> {
  const uploads = await earlierUploads(endpoint);
  if (!uploads.length || busy) return show("unfinished");
  const [names, arrived] = [named(uploads.map((each) => each.name)), sized(sum(uploads.map((each) => each.received)))];
  const discard = async () => {
    for (const { id } of uploads) await api("DELETE", `/api/uploads/${id}/`).catch(complain);
    await showUnfinished();
  };
  const text = `Not finished: ${names}. ${arrived} have arrived. Choose the same files again, and it goes on from there.`;
  show("unfinished", text, button("Discard", discard));
}

async function sendAll(): Promise<string[]> {
  const earlier = new Map((await earlierUploads(endpoint)).map((each) => [identity(each), each]));
  const waiting = [...chosen].map(([name, file]) => {
    const upload = earlier.get(identity({ name, size: file.size, stamp: stampOf(file) }));
    return { name, file, upload };
  });
  const [total, before] = [
    sum(waiting.map(({ file }) => file.size)),
    sum(waiting.map(({ upload }) => upload?.received ?? 0)),
  ];
  const [bar, started, ids] = [element("progress", { max: total || 1 }), performance.now(), [] as string[]];
  let sent = before;

  async function sendNext(): Promise<void> {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      let own = next.upload?.received ?? 0;
      const progress = (bytes: number) => {
        bar.value = sent += bytes - own;
        own = bytes;
        const left = roughly((((performance.now() - started) / 1000) * (total - sent)) / (sent - before));
        show("upload-progress", bar, `${sized(sent)} of ${sized(total)}${sent > before ? `, about ${left} left` : ""}`);
      };
      const stalled = () => show("upload-progress", bar, "The server cannot be reached. Trying again …");
      try {
        ids.push(await send(endpoint, next.name, next.file, { progress, stalled }, next.upload));
      } catch (error) {
        waiting.length = 0;
        throw error;
      }
    }
  }
  for (const each of await Promise.allSettled(Array.from({ length: AT_ONCE }, sendNext))) {
    if (each.status === "rejected") throw each.reason;
  }
  return ids;
}

async function upload(): Promise<string> {
  if (!chosen.size) throw new Error("Choose some files first.");
  if (!isSecureContext) throw new Error("Uploads need an https:// address. Ask whoever runs this installation.");
  const ids = await sendAll();
  const body = new FormData(form);
  if (!manifest.files?.length) body.delete("manifest");
  body.set("uploads", ids.join(","));
  const response = await fetch(`${project}slide-imports/`, { method: "POST", headers: headers(), body }).catch(
    () => null,
  );
  const answer = await response?.json().catch(() => null);
  if (!response?.ok) throw new ApiError(response?.status ?? 0, answer);
  return `/jobs/${answer.id}/`;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (busy) return;
  busy = true;
  for (const id of ["upload-problem", "unfinished"]) show(id);
  const then = await upload().catch(complain);
  busy = false;
  if (then) location.assign(then);
  else show("upload-progress");
};
addEventListener("beforeunload", (event) => busy && event.preventDefault());

for (const input of [byId<HTMLInputElement>("pick-files"), byId<HTMLInputElement>("pick-folder")]) {
  const take = () => {
    add(chosenIn(input));
    input.value = "";
  };
  input.onchange = take;
  take(); // what she chose before this script had loaded
}
form.ondragover = (event) => {
  if (event.target === manifest) return;
  event.preventDefault();
  byId("drop").classList.add("over");
};
form.ondragleave = () => byId("drop").classList.remove("over");
form.ondrop = (event) => {
  byId("drop").classList.remove("over");
  if (event.target === manifest || !event.dataTransfer) return;
  event.preventDefault();
  droppedIn(event.dataTransfer).then(add, complain);
};

for (const folder of document.querySelectorAll<HTMLDetailsElement>("details[data-entries]")) {
  folder.ontoggle = async () => {
    const listing = await api<{ entries: string[] }>("GET", folder.dataset.entries ?? "").catch(() => null);
    folder.querySelector("datalist")?.replaceChildren(...(listing?.entries ?? []).map((name) => new Option(name)));
  };
}
await showUnfinished().catch(() => {});
