/** Adding slides: pick, upload, then start the import. */
import { ApiError, api, headers } from "../shared/api";
import type { FolderEntries } from "../shared/apiTypes";
import { button, byId, counted, element, roughly } from "../shared/dom";
import { chosenIn, droppedIn, type Picked } from "./picking";
import { earlierUploads, identity, send, stampOf } from "./sending";

const PARALLEL_UPLOADS = 3;
const NAMES_SHOWN = 3;
/** The server looks for a manifest in these, so an import with any of them begins with a preview. */
const TABLE_OR_ZIP = /\.(csv|tsv|txt|xls[xmb]?|ods|numbers|zip)$/i;

const form = byId<HTMLFormElement>("upload");
const project = `/api/projects/${form.dataset.project}/`;
const endpoint = `${project}uploads/`;
const manifest = form.elements.namedItem("manifest") as HTMLInputElement;
const chosen = new Map<string, File>();
let busy = false;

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

function differs(file: File, other?: File): boolean {
  return other !== undefined && (other.size !== file.size || other.lastModified !== file.lastModified);
}

function add(picked: Picked[]): void {
  if (busy) return;
  const [duplicate] = picked.find(([name, file]) => differs(file, chosen.get(name))) ?? [];
  if (duplicate) {
    const advice = "Upload that first, or add the folders that hold them.";
    show("upload-problem", `Another ${duplicate} is chosen already. ${advice}`);
    return;
  }
  for (const [name, file] of picked) chosen.set(name, file);
  const size = formatBytes(sum([...chosen.values()].map((file) => file.size)));
  const text = element(
    "span",
    { className: "spacer" },
    `${counted(chosen.size, "file")}, ${size}: ${listNames([...chosen.keys()])}`,
  );
  const clear = button("Clear", () => {
    if (busy) return;
    chosen.clear();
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
  const needsPreview = body.has("manifest") || [...chosen.keys()].some((name) => TABLE_OR_ZIP.test(name));
  const address = `${project}${needsPreview ? "slide-previews" : "slide-imports"}/`;
  const response = await fetch(address, { method: "POST", headers: headers(), body }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok) throw new ApiError(response?.status ?? 0, answer);
  return `/${needsPreview ? "import-previews" : "jobs"}/${answer.id}/`;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (busy) return;
  busy = true;
  for (const id of ["upload-problem", "unfinished"]) show(id);
  const nextPage = await upload().catch(showError);
  busy = false;
  if (nextPage) location.assign(nextPage);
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
