"""The gate: which version makes the calls."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.projects.access import lock
from training.methods.data import Dataset
from training.methods.interface import Part, Reporter
from training.models import ModelVersion
from training.planning import data_for
from training.predictions import request_predictions
from training.versions import model_of, parts_of

MARGIN = 0.01
GateScores = dict[str, float]


def gate_metrics(parts: Iterable[Part], metrics: list[dict[str, Any]]) -> GateScores:
    """Each part's gate metric by its title, where it is defined."""
    chosen = [metric for part in parts for metric in metrics if metric["key"] == part.gate_metric]
    return {each["title"]: each["value"]["estimate"] for each in chosen if each["value"]["estimate"] is not None}


def rescore_rivals(version: ModelVersion, data: Dataset, key: str, report: Reporter) -> None:
    """Validation cases come in and get corrected, so older scores say nothing about today's. Score them again."""
    for rival in _rivals(version) if version.gate_scores[key] else []:
        if key in rival.gate_scores or _target_ids(rival) != _target_ids(version):
            continue
        model, metrics = model_of(rival), []
        has_scales = not model.mpp or all(example.image.mpp for example in data.validation)
        for part, predictor in zip(parts_of(rival.card), model.predictors, strict=True):
            if has_scales and (own := data_for(part, data)).validation:
                metrics += asdict(part.evaluate(predictor, own, None, report))["metrics"]
        rival.gate_scores[key] = gate_metrics(parts_of(rival.card), metrics)
        rival.save(update_fields=["gate_scores"])


def _rivals(version: ModelVersion) -> list[ModelVersion]:
    """The promoted version, and for each earlier validation set whichever promoted version was best on it."""
    earlier = list(version.project.versions.filter(ever_promoted=True).exclude(number=version.number))
    latest = next((each for each in earlier if any(each.gate_scores.values())), None)
    best = []
    for key in latest.gate_scores if latest else ():
        best.append(max(earlier, key=lambda each: sum(each.gate_scores.get(key, {}).values())))
    return [each for each in earlier if each.promoted or each in best]


def _target_ids(version: ModelVersion) -> list[int]:
    return [each["id"] for each in version.card["classes"] if each["is_target"]]


def apply_gate(version: ModelVersion, key: str) -> None:
    passed, version.verdict = _judge(version, key)
    version.save(update_fields=["verdict"])
    if passed:
        _make_promoted(version, by=None)


def _judge(version: ModelVersion, key: str) -> tuple[bool, str]:
    scores = version.gate_scores[key]
    earlier = list(version.project.versions.filter(ever_promoted=True))
    if not earlier:
        return True, "Promoted as the first version." if scores else "Promoted as the first version, but not validated."
    if not scores:
        return False, "Not validated, as there are no validation cases to score it on. An admin can promote it."
    comparisons = []
    for title, score in scores.items():
        rivals = [
            (each.gate_scores[key][title], each.number) for each in earlier if title in each.gate_scores.get(key, {})
        ]
        if not rivals:
            return (
                False,
                "It cannot be compared with the promoted version, which learnt another task. An admin decides.",
            )
        best, number = max(rivals)
        comparisons.append(f"{title} {score:.3f} against {best:.3f} for version {number}")
        if score < best - MARGIN - 1e-9:
            return False, f"Not promoted: {comparisons[-1]}, on the same validation cases."
    return True, f"Promoted: {'; '.join(comparisons)}, on the same validation cases."


@transaction.atomic
def promote(*, version: ModelVersion, by: User) -> None:
    lock(version.project)
    _make_promoted(version, by=by)
    request_predictions(version.project, parent=version.round.job if version.round else None)


def _make_promoted(version: ModelVersion, *, by: User | None) -> None:
    version.project.versions.filter(promoted=True).update(promoted=False)
    version.promoted = version.ever_promoted = True
    version.save(update_fields=["promoted", "ever_promoted"])
    record(by, "promoted version", version, number=version.number)
