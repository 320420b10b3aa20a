/**
 * A form with `data-api="METHOD URL"` goes to the REST API. Afterwards the page reloads, unless `data-then` gives an
 * address (`{id}` is filled in) or says `stay` or `refresh`, or `data-show` names a field of the answer to show for
 * copying. A field marked `data-percent` is typed in percent and sent as a fraction.
 */
import { ApiError, headers } from "../shared/api";
import { button, element, roughly } from "../shared/dom";
import { refresh } from "../shared/refresh";
import { leaving, whileBusy } from "./singleSubmission";

type Answer = Record<string, string>;

/** The last submission of a form that saves itself, until it has finished. It resolves to whether it succeeded. */
let saving: Promise<boolean> | null = null;

export function sendFormsToApi(): void {
  document.addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (!form.dataset.api) return;
    event.preventDefault();
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirm(question)) submitInOrder(form, dataOf(form));
  });
  document.addEventListener("change", (event) => {
    const input = event.target as HTMLInputElement;
    if (input.form?.hasAttribute("data-submit-on-change")) input.form.requestSubmit();
    if (!input.dataset.tickAll) return;
    for (const box of document.getElementsByName(input.dataset.tickAll)) {
      (box as HTMLInputElement).checked = input.checked;
    }
  });
}

function dataOf(form: HTMLFormElement): FormData {
  const data = new FormData(form);
  for (const { name, value } of form.querySelectorAll<HTMLInputElement>("[data-percent]")) {
    // Rounded, or 99.9 / 100 would come out above the limit of 0.999.
    if (value) data.set(name, (Number(value) / 100).toPrecision(12));
  }
  return data;
}

/** Forms that save themselves are sent in order. Any other form waits for them, and is not sent if they fail. */
function submitInOrder(form: HTMLFormElement, data: FormData): void {
  if (!form.hasAttribute("data-submit-on-change")) {
    void whileBusy(form, async () => (await (saving ?? true)) && submit(form, data));
    return;
  }
  const submission = Promise.resolve(saving).then(() => submit(form, data));
  saving = submission;
  void submission.then(() => {
    if (saving === submission) saving = null;
  });
}

async function submit(form: HTMLFormElement, data: FormData): Promise<boolean> {
  const { then, show, needs, needsMessage } = form.dataset;
  for (const [name, value] of [...data]) {
    if (value instanceof File && !value.name) data.delete(name);
  }
  if (needs && !data.has(needs)) {
    showOutcome(form, "notice bad", needsMessage ?? "");
    return false;
  }
  try {
    const answer = await send(form, data);
    if (show) {
      showOutcome(form, "stack tight", ...copyable(answer[show] ?? ""));
      await refresh();
    } else if (then === "refresh") {
      showOutcome(form, "unseen", "Saved");
      if (form.hasAttribute("data-clear")) form.reset();
      await refresh();
    } else if (then === "stay") showOutcome(form, "unseen", "Saved");
    else await goOn(then?.replace("{id}", answer.id ?? ""));
    return true;
  } catch (error) {
    showOutcome(form, "notice bad", (error as Error).message);
    return false;
  }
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
