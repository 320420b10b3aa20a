/** Follows an import's job. What comes after it is another page: the preview, or the outcome. */
import { refresh } from "../pages/refresh";
import { api } from "../shared/api";
import { byId } from "../shared/dom";

const EVERY_MS = 700;
const url = `/api/jobs/${byId("import").dataset.waitingFor}/`;

async function follow(): Promise<void> {
  const { state } = await api<{ state: string }>("GET", url).catch(() => ({ state: "running" }));
  if (state !== "queued" && state !== "running") {
    location.reload();
    return;
  }
  if (!document.querySelector("main :active")) await refresh().catch(() => {});
  setTimeout(follow, EVERY_MS);
}

void follow();
