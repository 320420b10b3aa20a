/** The preview of an import: each change goes to the server, and the page then shows what the import would do. */
import { api } from "../shared/api";
import { byId } from "../shared/dom";
import { refresh } from "../shared/refresh";

const address = byId("manifest").dataset.address ?? "";
/** Resolves, once the last change has been stored and shown, to whether it was. */
let changes = Promise.resolve(true);
let isConfirming = false;

function showRefusal(message: string): void {
  const refusal = byId("manifest-refusal");
  refusal.textContent = message;
  refusal.hidden = !message;
  if (message) refusal.scrollIntoView({ block: "nearest" });
}

async function store(choice: object): Promise<boolean> {
  try {
    await api("PATCH", address, choice);
    await refresh();
    showRefusal("");
    return true;
  } catch (error) {
    showRefusal(`Your change was not saved. ${(error as Error).message} Reload this page.`);
    return false;
  }
}

async function confirmImport(): Promise<void> {
  if (!(await changes)) return;
  const job = await api<{ id: number }>("POST", address, { seen: byId("manifest").dataset.digest });
  location.assign(`/jobs/${job.id}/`);
  await new Promise(() => {}); // no second press while the next page loads
}

document.addEventListener("change", (event) => {
  const { dataset, value } = event.target as HTMLInputElement | HTMLSelectElement;
  const { choice, key } = dataset;
  if (choice && key) changes = changes.then(() => store({ [choice]: { [key]: value } }));
});

document.addEventListener("click", async (event) => {
  if (event.target !== byId("confirm-import") || isConfirming) return;
  isConfirming = true;
  await confirmImport().catch(async (error: Error) => {
    showRefusal(error.message);
    await refresh().catch(() => {});
  });
  isConfirming = false;
});
