/** Adding slides: pick, upload, then start the import. */
import { ApiError, api, headers } from "../shared/api";
import type { FolderEntries } from "../shared/apiTypes";
import { button, byId, counted, element, roughly } from "../shared/dom";
import { chosenIn, droppedIn, type Picked } from "./picking";
import { earlierUploads, identity, send, stampOf } from "./sending";

const PARALLEL_UPLOADS = 3;
const NAMES_SHOWN = 3;
/** A table that is picked alone may have any name. In a folder, only one called `manifest` counts. */
const MANIFEST = /(^[^/]+|\/manifest)\.(csv|tsv|xlsx)$/i;

const form = byId<HTMLFormElement>("upload");
const project = `/api/projects/${form.dataset.project}/`;
const endpoint = `${project}uploads/`;
const manifest = form.elements.namedItem("manifest") as HTMLInputElement;
const chosen = new Map<string, File>();
let busy = false;
let manifestWasAmongFiles = false;
manifest.addEventListener("change", () => {
  manifestWasAmongFiles = false;
});

function show(id: string, ...content: (Node | string)[]): void {
  byId(id).hidden = !content.length;
  byId(id).replaceChildren(...content);
}

function showError(error: Error): void {
  show("upload-problem", error.message);
}

function formatBytes(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

function listNames(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(", ") + (more > 0 ? ` and ${more.toLocaleString("en")} more` : "");
}

function sum(numbers: Iterable<number>): number {
  return [...numbers].reduce((total, number) => total + number, 0);
}

/** The reason to refuse these files, if adding them would silently replace a chosen file or drop a manifest. */
function reasonToRefuse(picked: Picked[], tables: Picked[]): string | undefined {
  const differs = (file: File, other?: File) =>
    other && (other.size !== file.size || other.lastModified !== file.lastModified);
  const [duplicate] = picked.find(([name, file]) => differs(file, chosen.get(name))) ?? [];
  if (duplicate) return `Another ${duplicate} is chosen already. Upload that first, or add the folders that hold them.`;
  const first = manifest.files?.[0] ?? tables[0]?.[1];
  const [second] = tables.find(([, file]) => differs(file, first)) ?? [];
  const chosenByUser = manifest.files?.length && !manifestWasAmongFiles;
  if (second && !chosenByUser)
    return `${second} is a second manifest. Upload one folder at a time, or first choose a manifest for all.`;
}

function add(picked: Picked[]): void {
  if (busy) return;
  const tables = picked.filter(([name]) => MANIFEST.test(name));
  const refusal = reasonToRefuse(picked, tables);
  if (refusal) {
    show("upload-problem", refusal);
    return;
  }
  if (tables[0] && !manifest.files?.length) {
    const transfer = new DataTransfer();
    transfer.items.add(tables[0][1]);
    manifest.files = transfer.files;
    manifestWasAmongFiles = true;
  }
  for (const [name, file] of picked) {
    if (!MANIFEST.test(name)) chosen.set(name, file);
  }
  const size = formatBytes(sum([...chosen.values()].map((file) => file.size)));
  const text = element(
    "span",
    { className: "spacer" },
    `${counted(chosen.size, "file")}, ${size}: ${listNames([...chosen.keys()])}`,
  );
  const clear = button("Clear", () => {
    if (busy) return;
    chosen.clear();
    if (manifestWasAmongFiles) manifest.value = "";
    add([]);
  });
  show("chosen", ...(chosen.size ? [text, clear] : []));
  show("upload-problem");
}

async function showUnfinished(): Promise<void> {
  const uploads = await earlierUploads(endpoint);
  if (!uploads.length || busy) {
    show("unfinished");
    return;
  }
  const names = listNames(uploads.map((upload) => upload.name));
  const arrived = formatBytes(sum(uploads.map((upload) => upload.received)));
  const discard = async () => {
    for (const { id } of uploads) await api("DELETE", `/api/uploads/${id}/`).catch(showError);
    await showUnfinished();
  };
  const text = `Not finished: ${names}. ${arrived} have arrived. Choose the same files again, and it goes on from there.`;
  show("unfinished", text, button("Discard", discard));
}

async function sendAll(): Promise<string[]> {
  const uploads = await earlierUploads(endpoint);
  const earlier = new Map(uploads.map((upload) => [identity(upload), upload]));
  const waiting = [...chosen].map(([name, file]) => {
    const upload = earlier.get(identity({ name, size: file.size, stamp: stampOf(file) }));
    return { name, file, upload };
  });
  const total = sum(waiting.map(({ file }) => file.size));
  const before = sum(waiting.map(({ upload }) => upload?.received ?? 0));
  const bar = element("progress", { max: total || 1 });
  const started = performance.now();
  const ids: string[] = [];
  let sent = before;

  async function sendNext(): Promise<void> {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      let sentOfFile = next.upload?.received ?? 0;
      const progress = (bytes: number) => {
        sent += bytes - sentOfFile;
        bar.value = sent;
        sentOfFile = bytes;
        const seconds = (performance.now() - started) / 1000;
        const left = roughly((seconds * (total - sent)) / (sent - before));
        show(
          "upload-progress",
          bar,
          `${formatBytes(sent)} of ${formatBytes(total)}${sent > before ? `, about ${left} left` : ""}`,
        );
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
  const senders = Array.from({ length: PARALLEL_UPLOADS }, sendNext);
  for (const result of await Promise.allSettled(senders)) {
    if (result.status === "rejected") throw result.reason;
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
  const jobAddress = await upload().catch(showError);
  busy = false;
  if (jobAddress) location.assign(jobAddress);
  else show("upload-progress");
};
addEventListener("beforeunload", (event) => {
  if (busy) event.preventDefault();
});

for (const input of [byId<HTMLInputElement>("pick-files"), byId<HTMLInputElement>("pick-folder")]) {
  const take = () => {
    add(chosenIn(input));
    input.value = "";
  };
  input.onchange = take;
  take(); // files may have been chosen before this script had loaded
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
  droppedIn(event.dataTransfer).then(add, showError);
};

for (const folder of document.querySelectorAll<HTMLDetailsElement>("details[data-entries]")) {
  folder.ontoggle = async () => {
    const listing = await api<FolderEntries>("GET", folder.dataset.entries ?? "").catch(() => null);
    folder.querySelector("datalist")?.replaceChildren(...(listing?.entries ?? []).map((name) => new Option(name)));
  };
}
await showUnfinished().catch(() => {});
