/** Hides an open page's slides when the user's access ends. The body's `data-access` is the address to check. */
import { ApiError, api } from "./api";

const CHECK_MS = 5000;

export async function checkAccess(): Promise<void> {
  const { dataset, classList } = document.body;
  if (!dataset.access || document.hidden) return;
  const status = await api("GET", dataset.access).then(
    () => 200,
    (error) => (error instanceof ApiError ? error.status : 0),
  );
  // A signed-out user keeps the page, so that signing in from another tab brings it back with its unsaved work.
  if ([200, 401, 404].includes(status)) classList.toggle("shut-out", status !== 200);
  if (status === 404) location.replace("/access-ended/");
}

export function watchAccess(): void {
  setInterval(checkAccess, CHECK_MS);
  document.addEventListener("visibilitychange", checkAccess);
}
