"""The gate: which version makes the calls."""

from typing import Any

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.projects.access import lock
from training.methods.data import Dataset
from training.methods.interface import Reporter
from training.models import ModelVersion
from training.predictions import request_predictions
from training.versions import evaluate, parts_of

MARGIN = 0.01
GateScores = dict[str, float]


def gate_metrics(version: ModelVersion, evaluation: dict[str, Any]) -> GateScores:
    """Each part's gate metric by its title, where it is defined."""
    keys = {part.gate_metric for part in parts_of(version.card)}
    values = {each["title"]: each["value"]["estimate"] for each in evaluation["metrics"] if each["key"] in keys}
    return {title: value for title, value in values.items() if value is not None}


def rescore_rivals(version: ModelVersion, data: Dataset, key: str, report: Reporter) -> None:
    """Validation cases come in and get corrected, so older scores say nothing about today's. Score them again."""
    has_scales = all(example.image.mpp for example in data.validation)
    for rival in _rivals(version) if version.gate_scores[key] else []:
        comparable = rival.target_ids == version.target_ids and (has_scales or not rival.card["mpp"])
        if comparable and key not in rival.gate_scores:
            rival.gate_scores[key] = gate_metrics(rival, evaluate(rival, data, None, report))
            rival.save(update_fields=["gate_scores"])


def _rivals(version: ModelVersion) -> list[ModelVersion]:
    """The promoted version, and for each earlier validation set whichever promoted version was best on it."""
    earlier = list(version.project.versions.filter(ever_promoted=True).exclude(number=version.number))
    latest = next((each for each in earlier if each.validated), None)
    best = []
    for key in latest.gate_scores if latest else ():
        best.append(max(earlier, key=lambda each: sum(each.gate_scores.get(key, {}).values())))
    return [each for each in earlier if each.promoted or each in best]


def apply_gate(version: ModelVersion, key: str) -> None:
    passed, version.verdict = _judge(version, key)
    version.save(update_fields=["verdict"])
    if passed:
        _make_promoted(version, by=None)


def _judge(version: ModelVersion, key: str) -> tuple[bool, str]:
    scores = version.gate_scores[key]
    earlier = list(version.project.versions.filter(ever_promoted=True).exclude(pk=version.pk))
    if not earlier:
        return True, "Promoted as the first version." if scores else "Promoted as the first version, but not validated."
    if any(each.number > version.number for each in earlier):
        return False, "Not promoted, as a later round has been promoted meanwhile."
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
