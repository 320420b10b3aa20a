"""The calls that the product makes of an evaluation's labelled slides, by the version's own rule."""

from training.evaluation.models import VersionEvaluation
from training.evaluation.records import SlideCall
from training.evaluation.truth import case_truths
from training.methods.calls.rule import CallRule
from training.methods.data import Dataset, Example
from training.methods.interface import Reporter
from training.methods.progress import stage
from training.predictions.calls import AWAITS_INSPECTION, current_call_rule, set_call
from training.predictions.models import Prediction
from training.versions.cards import open_scan
from training.versions.models import ModelVersion


def call_slides(stored: VersionEvaluation, data: Dataset, report: Reporter) -> list[SlideCall]:
    """A slide that the version has predicted already keeps that call."""
    version = stored.version
    rule = current_call_rule(version)
    labelled = [example for example in data.validation if example.label]
    if not rule.asked or not labelled:
        return []
    finished = version.predictions.finished().exclude(AWAITS_INSPECTION).filter(slide__case__split=stored.split)
    predictions = {prediction.slide_id: prediction for prediction in finished.defer("named")}
    case_ids = {entry.id: entry.case_id for entry in stored.snapshot.slides}
    truths = case_truths(stored.snapshot, stored.left_out)
    calls = []
    for done, example in enumerate(labelled):
        title = f"Searching slide {done + 1} of {len(labelled)}"
        slide_report = stage(report, done / len(labelled), 1 / len(labelled), title)
        prediction = predictions.get(example.id) or _predict(version, example, rule, slide_report)
        call = SlideCall(
            slide_id=example.id,
            case_id=case_ids[example.id],
            truth=example.label,
            case_truth=truths[case_ids[example.id]],
            call=prediction.call,
            score=prediction.score,
            class_scores=prediction.class_scores,
            reason=prediction.reason,
        )
        calls.append(call)
    return calls


def _predict(version: ModelVersion, example: Example, rule: CallRule, report: Reporter) -> Prediction:
    """A prediction that is not saved, so that no overlay or review item comes of it."""
    scan = open_scan(version, example.id, example.image)
    for index, _ in enumerate(scan.regions(scan.cells)):
        report(index / len(scan.cells))
    summary, _ = scan.finish()
    rule.inspect(summary, scan.slide, scan.model.finder, lambda fraction: report(1))
    prediction = Prediction()
    set_call(prediction, summary, rule)
    return prediction
