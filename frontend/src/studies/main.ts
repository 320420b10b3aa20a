/** The draft's page. Its forms save themselves; this keeps the fields that depend on others in step. */
import { SHOWS_STORED } from "../pages/editForm";
import { byId, element } from "../shared/dom";

const question = byId<HTMLFormElement>("question");
const analysis = byId<HTMLFormElement>("analysis");
const POSITIVE_LABELS: Record<string, string> = {
  binary: "Positive answer",
  nominal: "Answer to set against all others, optional",
  ordinal: "Positive from this answer on, optional",
};

function field<T = HTMLSelectElement>(form: HTMLFormElement, name: string): T {
  return form.elements.namedItem(name) as T;
}

function followAnswers(): void {
  const lines = field<HTMLTextAreaElement>(question, "answers").value.split("\n");
  const answers = lines.map((line) => line.trim().replace(/\s+/g, " ")).filter(Boolean);
  const scale = field(question, "scale");
  const positive = field(question, "positive");
  const unordered = new FormData(question).getAll("unordered");
  if (scale.value === "binary" && answers.length > 2) {
    scale.value = "nominal";
    positive.value = "";
  }
  const chosen = answers.includes(positive.value) ? positive.value : "";
  positive.replaceChildren(new Option("None", ""), ...answers.map((answer) => new Option(answer)));
  positive.value = chosen;
  const boxes = answers.map((value) => {
    const box = element("input", { type: "checkbox", name: "unordered", value, checked: unordered.includes(value) });
    return element("label", { className: "choice" }, box, value);
  });
  byId("unordered").lastElementChild?.replaceChildren(...boxes);
}

function showWhatApplies(): void {
  const scale = field(question, "scale").value;
  const consensus = field(analysis, "consensus");
  byId("unordered").hidden = scale !== "ordinal";
  byId("positive-label").textContent = POSITIVE_LABELS[scale] ?? "";
  if (scale === "nominal" && consensus.value === "median") consensus.value = "majority";
  for (const option of consensus.options) option.disabled = scale === "nominal" && option.value === "median";
  const values = new Map([...new FormData(question), ...new FormData(analysis)]);
  values.set("model", values.get("version") || values.get("cross_validation") || "");
  for (const part of document.querySelectorAll<HTMLElement>("[data-if]")) {
    const neededFields = (part.dataset.if ?? "").split(" ");
    part.hidden = neededFields.some((name) => ["", "false"].includes(String(values.get(name))));
  }
}

// These run before the form is sent, which happens when the event reaches the document.
field<HTMLTextAreaElement>(question, "answers").addEventListener("change", followAnswers);
for (const form of [question, analysis]) {
  form.addEventListener("change", showWhatApplies);
  form.addEventListener(SHOWS_STORED, showWhatApplies);
}
showWhatApplies();

// Opening a study freezes its stored settings, so it is stopped by an invalid field, and once by a refused change.
byId("open").addEventListener("submit", (event) => {
  const refused = document.querySelector("[data-submit-on-change] .outcome.bad");
  if (!refused && question.reportValidity() && analysis.reportValidity()) return;
  event.preventDefault();
  event.stopPropagation();
  refused?.classList.replace("bad", "warn");
  refused?.scrollIntoView({ block: "center" });
});
