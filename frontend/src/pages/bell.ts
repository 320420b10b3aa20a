/** Keeps the header's count of unread notifications fresh, and marks as read those that lead to this page. */
import { api } from "../shared/api";

const CHECK_MS = 20_000;

export function watchBell(): void {
  const bell = document.getElementById("bell");
  if (!bell) return;
  const check = () => {
    if (!document.hidden) update(bell).catch(() => {}); // the next check tries again
  };
  if (bell.dataset.arrivedAt) check();
  setInterval(check, CHECK_MS);
  document.addEventListener("visibilitychange", check);
}

/** Only arriving counts as reading: a page that was left open may have nobody in front of it. */
async function update(bell: HTMLElement): Promise<void> {
  const { arrivedAt, path } = bell.dataset;
  if (arrivedAt) {
    await api("POST", "/api/notifications/read/", { path, until: arrivedAt });
    delete bell.dataset.arrivedAt;
  }
  const { unread } = await api<{ unread: number }>("GET", "/api/notifications/unread/");
  if (unread) bell.hidden = false;
  document.getElementById("bell-badge")?.toggleAttribute("hidden", !unread);
  document.getElementById("bell-count")?.replaceChildren(String(unread));
}
