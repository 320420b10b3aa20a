/** A form is sent once at a time, however long the server takes and however often she presses Enter or its button. */

/** She can stop the page from loading, and no event tells of that. */
const LEAVING_MS = 30_000;

export function ignoreSecondSubmissions(): void {
  addEventListener("submit", blockIfBusy, { capture: true });
  addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (!event.defaultPrevented && form.getAttribute("method") === "post") void whileBusy(form, leaving);
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    for (const form of document.forms) form.ariaBusy = null;
  });
}

/** Keeps the form from being sent until the work has ended. */
export async function whileBusy<T>(form: HTMLFormElement, work: () => Promise<T>): Promise<T> {
  form.ariaBusy = "true";
  try {
    return await work();
  } finally {
    form.ariaBusy = null;
  }
}

/** Resolves only if the page is still there long after it was told to go. */
export function leaving(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, LEAVING_MS));
}

function blockIfBusy(event: Event): void {
  if (!(event.target as HTMLFormElement).ariaBusy) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}
