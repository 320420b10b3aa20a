/** An open page stops showing slides when her access ends. The body's `data-access` is an address that tells. */
import { ApiError, api } from "./api";

const CHECK_MS = 5000;

export async function checkAccess(): Promise<void> {
  const { dataset, classList } = document.body;
  if (!dataset.access || document.hidden) return;
  const status = await api("GET", dataset.access).then(
    () => 200,
    (error) => (error instanceof ApiError ? error.status : 0),
  );
  // Signed out, she keeps the page: signing in from another tab brings it back with her unsaved work.
  if ([200, 401, 404].includes(status)) classList.toggle("shut-out", status !== 200);
  if (status === 404) location.replace("/access-ended/");
}

export function watchAccess(): void {
  setInterval(checkAccess, CHECK_MS);
  document.addEventListener("visibilitychange", checkAccess);
}
