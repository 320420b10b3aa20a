/**
 * A form with `data-api="METHOD URL"` goes to the REST API. Afterwards the page reloads, unless `data-then` gives an
 * address (`{id}` is filled in) or says `refresh`, or `data-show` names a field of the answer to show for
 * copying. A field marked `data-percent` is typed in percent and sent as a fraction. `editForm.ts` tells what
 * a form with `data-seen` sends.
 */
import { ApiError, headers } from "../shared/api";
import { button, element, roughly } from "../shared/dom";
import { refresh } from "../shared/refresh";
import { type EditForm, editFormOf, showStored, type Values, watchEditForms } from "./editForm";
import { leaving, whileBusy } from "./singleSubmission";

type Answer = Record<string, string>;

/** The last submission of a form that saves itself, until it has finished. It resolves to whether it succeeded. */
let saving: Promise<boolean> | null = null;

export function sendFormsToApi(): void {
  watchEditForms();
  document.addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (!form.dataset.api) return;
    event.preventDefault();
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirm(question)) submitInOrder(form);
  });
  document.addEventListener("change", (event) => {
    const input = event.target as HTMLInputElement;
    // A field marked `data-waits` is one of a pair, such as the ends of a range, and is sent by Enter or the button.
    if (input.form && savesItself(input.form) && !input.hasAttribute("data-waits")) input.form.requestSubmit();
    if (!input.dataset.tickAll) return;
    for (const box of document.getElementsByName(input.dataset.tickAll)) {
      (box as HTMLInputElement).checked = input.checked;
    }
  });
}

function savesItself(form: HTMLFormElement): boolean {
  return form.hasAttribute("data-submit-on-change");
}

function dataOf(form: HTMLFormElement): FormData {
  const data = new FormData(form);
  for (const [name, value] of [...data]) {
    if (value instanceof File && !value.name) data.delete(name);
  }
  for (const { name, value } of form.querySelectorAll<HTMLInputElement>("[data-percent]")) {
    // Rounded, or 99.9 / 100 would come out above the limit of 0.999.
    if (value) data.set(name, (Number(value) / 100).toPrecision(12));
  }
  return data;
}

/** Forms that save themselves are sent in order. Any other form waits for them, and is not sent if they fail. */
function submitInOrder(form: HTMLFormElement): void {
  if (!savesItself(form)) {
    void whileBusy(form, async () => (await (saving ?? true)) && submit(form));
    return;
  }
  const submission = Promise.resolve(saving ?? true).then((saved) => {
    const hasNothingNew = editFormOf(form)?.changes().size === 0;
    return hasNothingNew ? saved : submit(form);
  });
  saving = submission;
  void submission.then(() => {
    if (saving === submission) saving = null;
  });
}

async function submit(form: HTMLFormElement): Promise<boolean> {
  const data = dataOf(form);
  const { then, show, needs, needsMessage } = form.dataset;
  if (needs && !data.has(needs)) {
    showOutcome(form, "notice bad", needsMessage ?? "");
    return false;
  }
  const edit = editFormOf(form);
  const changes: Values = edit?.changes() ?? new Map();
  edit?.prepare(data, changes);
  try {
    const answer = await send(form, data);
    if (savesItself(form)) edit?.markSaved(changes);
    if (show) {
      showOutcome(form, "stack tight", ...copyable(answer[show] ?? ""));
      await refresh();
    } else if (then === "refresh") {
      showOutcome(form, "unseen", "Saved");
      if (form.hasAttribute("data-clear")) form.reset();
      await refreshForms();
    } else await goOn(then?.replace("{id}", answer.id ?? ""));
    return true;
  } catch (error) {
    const typed = edit ? await afterRefusal(edit, refusedAmong(changes, form, error)) : "";
    showOutcome(form, "notice bad", (error as Error).message, typed);
    return false;
  }
}

/** A form with a button keeps what she has entered, for another try, except where a colleague's value stands now. */
function refusedAmong(changes: Values, form: HTMLFormElement, error: unknown): Values {
  if (savesItself(form)) return changes;
  const isConflict = error instanceof ApiError && error.status === 409;
  const current = isConflict ? (error.body as { current: object }).current : {};
  return new Map([...changes].filter(([field]) => field in current));
}

/** Shows what the server holds. Returns a sentence with the text that this has replaced, so that it is not lost. */
async function afterRefusal(edit: EditForm, refused: Values): Promise<string> {
  const typed = edit.takeBack(refused);
  await refreshForms();
  return typed.length ? ` You had typed: ${typed.join("; ")}` : "";
}

/** If the page cannot be fetched, the forms keep the values that the server last confirmed. */
function refreshForms(): Promise<void> {
  return refresh().then(showStored, () => {});
}

function goOn(address?: string): Promise<void> {
  if (address) location.assign(address);
  else location.reload();
  return leaving();
}

/** XMLHttpRequest, because fetch cannot report how an upload is going. */
function send(form: HTMLFormElement, data: FormData): Promise<Answer> {
  const [method = "", url = ""] = (form.dataset.api ?? "").split(" ");
  const request = new XMLHttpRequest();
  const warnBeforeLeaving = (event: Event) => event.preventDefault();
  request.open(method, url);
  request.responseType = "json";
  for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
  if (form.querySelector("[type=file]")) {
    const started = performance.now();
    addEventListener("beforeunload", warnBeforeLeaving);
    request.upload.onprogress = ({ loaded, total }) => {
      const seconds = (performance.now() - started) / 1000;
      const left = roughly((seconds * (total - loaded)) / loaded);
      const text = loaded < total ? `Uploading, about ${left} left` : "Storing the files";
      showOutcome(form, "row muted", element("progress", { max: total, value: loaded }), text);
    };
  }
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      removeEventListener("beforeunload", warnBeforeLeaving);
      if (request.status >= 200 && request.status < 300) resolve(request.response ?? {});
      else reject(new ApiError(request.status, request.response));
    };
    request.send(data);
  });
}

function showOutcome(form: HTMLFormElement, style: string, ...content: (Node | string)[]): void {
  form.querySelector(".outcome")?.remove();
  const role = style.includes("bad") ? "alert" : "status";
  const outcome = element("div", { className: `outcome ${style}`, role }, ...content);
  form.append(outcome);
  if (role === "alert") outcome.scrollIntoView({ block: "nearest" });
}

function copyable(text: string): Node[] {
  const field = element("input", { value: text, readOnly: true, ariaLabel: "Copy this" });
  const copy = button("Copy", async () => {
    field.select();
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  return [field, element("div", { className: "row" }, copy, element("small", {}, "It is shown only this once."))];
}
