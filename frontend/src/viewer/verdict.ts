/** What a prediction says about the slide, in words. */
import type { Live, Prediction } from "../shared/apiTypes";
import { capitalised, counted, element } from "../shared/dom";
import { objectIdsOf, onlyMaps } from "./shownClasses";

/** Stands for the call in a project that makes none. */
const NOT_ASKED = "not asked";
const LABELS_SHOWN = 3;

function makesCall({ call }: Prediction): boolean {
  return call !== NOT_ASKED;
}

/** `labelsImages`: the project only sorts images into classes, so that none is positive. */
export function verdictOf({ verdict, withheld, newest_version }: Live, labelsImages: boolean): (Node | string)[] {
  if (withheld) return ["This is a test or calibration slide. The model's view stays hidden until it is labelled."];
  const teach = labelsImages ? "Label a few images" : "Mark a few examples";
  if (!verdict) return newest_version ? [] : [`No model yet. ${teach}; a round then learns from them.`];
  const source = `By model version ${verdict.version}. ${caveatOn(verdict)}`;
  if (!makesCall(verdict)) {
    const reason = verdict.reason ? [element("b", {}, verdict.reason)] : [];
    return [...reason, ...countsByType(verdict), element("small", {}, source)];
  }
  if (labelsImages) {
    const label = element(
      "span",
      { className: "tag" },
      verdict.score === null ? "Not judged" : capitalised(verdict.call),
    );
    return [label, ...likeliestLabels(verdict), element("small", {}, source + verdict.reason)];
  }
  const tag = element("span", { className: `tag ${verdict.call}` }, capitalised(verdict.call));
  return [tag, ` ${evidence(verdict)} `, ...countsByType(verdict), element("small", {}, source + verdict.reason)];
}

export function evidence(prediction: Prediction): string {
  const { score, class_scores, by_field } = prediction;
  const found = totalCount(prediction);
  if (!makesCall(prediction)) return found ? `${counted(found, "object")} found.` : "";
  if (score === null || onlyMaps(prediction)) return "";
  const percent = `${Number((100 * score).toPrecision(2))}%`;
  if (Object.keys(class_scores).length) return `Score ${percent}.`;
  if (!found) return "No findings.";
  if (prediction.finds_marks && hasTypes(prediction)) return `${counted(found, "finding")}.`;
  return `${counted(found, "finding")}, ${percent} of ${by_field ? "the densest field" : "the tissue"}.`;
}

function caveatOn(prediction: Prediction): string {
  if (!prediction.validated) return "It has not been tried on new cases, so do not rely on it. ";
  return prediction.calibrated || !makesCall(prediction)
    ? ""
    : "Its threshold for a positive call is still a first guess. ";
}

function totalCount({ counts }: Prediction): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}

function hasTypes(prediction: Prediction): boolean {
  return objectIdsOf(prediction).length > 1;
}

function likeliestLabels({ class_scores }: Prediction): Node[] {
  const scores = Object.entries(class_scores as Record<string, number>).sort((a, b) => b[1] - a[1]);
  const cells = scores
    .slice(0, LABELS_SHOWN)
    .flatMap(([name, score]) => [element("span", {}, name), element("b", {}, `${Math.round(100 * score)}%`)]);
  return [element("span", { className: "counts" }, ...cells)];
}

/** The model's own counts, before anybody's corrections. With one type and a call, `evidence` has said it all. */
function countsByType(prediction: Prediction): Node[] {
  if (makesCall(prediction) && !hasTypes(prediction)) return [];
  if (Object.keys(prediction.class_scores).length) return []; // its patches show where it looked, and are no objects
  const mostFirst = Object.entries(prediction.counts).sort((a, b) => b[1] - a[1]);
  if (!mostFirst.length) {
    const foundNothing = !makesCall(prediction) && prediction.finds_marks && !prediction.reason;
    return foundNothing ? [new Text("The model found nothing here.")] : [];
  }
  const cells = mostFirst.flatMap(([name, count]) => [
    element("span", {}, name),
    element("b", {}, count.toLocaleString("en")),
  ]);
  return [element("span", { className: "counts" }, ...cells)];
}
