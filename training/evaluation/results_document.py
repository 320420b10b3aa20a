"""An evaluation's results as one JSON document, which the command prints and the API returns."""

from typing import Any

from coverslip.records import to_json
from training.evaluation.comparison import Comparison
from training.evaluation.models import VersionEvaluation
from training.evaluation.presentation import renamed_classes
from training.evaluation.records import REASONS, Breakdown, LeftOut, SlideCall
from training.evaluation.showing import looks_at_test_cases


def results_document(stored: VersionEvaluation, comparison: Comparison | None = None) -> dict[str, Any]:
    """Call `showing.prepare_for` first."""
    evaluation = stored.evaluation
    document = {
        "version": stored.version.number,
        "split": stored.split,
        "look": stored.look,
        "looks": looks_at_test_cases(stored.project),
        "metrics": evaluation.estimates,
        "tables": evaluation.tables,
        "charts": evaluation.charts,
        "mistakes": evaluation.mistakes,
        "subgroups": list(map(_breakdown, stored.breakdowns)),
        "slides": list(map(_slide, stored.calls)),
        "left_out": list(map(_left_out, stored.left_out)),
        "comparison": comparison,
        "notes": [*evaluation.caveats, *renamed_classes(stored)],
    }
    return to_json(document)


def _breakdown(breakdown: Breakdown) -> dict[str, Any]:
    groups = []
    for subgroup in breakdown.subgroups:
        metrics = {metric.key: metric.value for metric in subgroup.metrics}
        groups.append({"name": subgroup.name, "cases": subgroup.cases, "metrics": metrics})
    return {"by": breakdown.title, "note": breakdown.note, "groups": groups}


def _slide(call: SlideCall) -> dict[str, Any]:
    return {
        "slide": call.slide,
        "case": call.case,
        "label": call.truth,
        "call": call.call,
        "score": call.score,
        "reason": call.reason,
    }


def _left_out(omitted: LeftOut) -> dict[str, Any]:
    return {
        "slide": omitted.slide,
        "case": omitted.case,
        "reason": omitted.reason,
        "explanation": REASONS[omitted.reason],
        "shapes": omitted.shapes,
    }
