/**
 * A form with `data-api="METHOD URL"` goes to the REST API. Afterwards the page reloads, unless `data-then` gives an
 * address (`{id}` is filled in) or says `stay` or `refresh`, or `data-show` names a field of the answer to show for
 * copying. A field marked `data-percent` is typed in percent and sent as a fraction.
 */
import { ApiError, headers } from "../shared/api";
import { button, element, roughly } from "../shared/dom";
import { refresh } from "./refresh";

type Answer = Record<string, string>;

let saving: Promise<boolean> | null = null;

export function sendFormsToApi(): void {
  document.addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (!form.dataset.api) return;
    event.preventDefault();
    const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
    if (!question || confirm(question)) inTurn(form, dataOf(form));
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

/** What a form saves by itself goes in order, and whatever is pressed meanwhile waits for it, and needs it to work. */
function inTurn(form: HTMLFormElement, data: FormData): void {
  if (!form.hasAttribute("data-submit-on-change")) {
    void Promise.resolve(saving ?? true).then((saved) => saved && submit(form, data));
    return;
  }
  const own = Promise.resolve(saving).then(() => submit(form, data));
  saving = own;
  void own.then(() => {
    if (saving === own) saving = null;
  });
}

async function submit(form: HTMLFormElement, data: FormData): Promise<boolean> {
  const { then, show, needs, needsMessage } = form.dataset;
  for (const [name, value] of [...data]) if (value instanceof File && !value.name) data.delete(name);
  if (needs && !data.has(needs)) {
    tell(form, "notice bad", needsMessage ?? "");
    return false;
  }
  const buttons = form.querySelectorAll("button");
  for (const each of buttons) each.disabled = true;
  try {
    const answer = await send(form, data);
    if (show) {
      tell(form, "stack tight", ...copyable(answer[show] ?? ""));
      await refresh();
    } else if (then === "refresh") {
      tell(form, "unseen", "Saved");
      if (form.hasAttribute("data-clear")) form.reset();
      await refresh();
    } else if (then === "stay") tell(form, "unseen", "Saved");
    else if (then) location.assign(then.replace("{id}", answer.id ?? ""));
    else location.reload();
    return true;
  } catch (error) {
    tell(form, "notice bad", (error as Error).message);
    return false;
  } finally {
    for (const each of buttons) each.disabled = false;
  }
}

/** XMLHttpRequest, because fetch cannot report how an upload is going. */
function send(form: HTMLFormElement, data: FormData): Promise<Answer> {
  const [method = "", url = ""] = (form.dataset.api ?? "").split(" ");
  const request = new XMLHttpRequest();
  const keepOpen = (event: Event) => event.preventDefault();
  request.open(method, url);
  request.responseType = "json";
  for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
  if (form.querySelector("[type=file]")) {
    const started = performance.now();
    addEventListener("beforeunload", keepOpen);
    request.upload.onprogress = ({ loaded, total }) => {
      const left = roughly((((performance.now() - started) / 1000) * (total - loaded)) / loaded);
      const text = loaded < total ? `Uploading, about ${left} left` : "Storing the files";
      tell(form, "row muted", element("progress", { max: total, value: loaded }), text);
    };
  }
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      removeEventListener("beforeunload", keepOpen);
      if (request.status >= 200 && request.status < 300) resolve(request.response ?? {});
      else reject(new ApiError(request.status, request.response));
    };
    request.send(data);
  });
}

function tell(form: HTMLFormElement, style: string, ...content: (Node | string)[]): void {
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
