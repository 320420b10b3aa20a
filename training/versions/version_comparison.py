"""Whether a round made the model better, in the words of somebody who knows no machine learning."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from coverslip.projects.models import Project
from training.versions.gate import FEW_CASES_MARGIN
from training.versions.models import ModelVersion


@dataclass(frozen=True)
class Change:
    """`tone` is the class that colours it."""

    words: str
    tone: str = ""


WORSE, LOOKS_WORSE = Change("Worse", "bad"), Change("Looks worse", "warn")
BETTER, LOOKS_BETTER = Change("Better", "good"), Change("Looks better", "good")
UNCLEAR, SAME = Change("No clear change"), Change("About the same")
BY_WEIGHT = (WORSE, LOOKS_WORSE, BETTER, LOOKS_BETTER, UNCLEAR, SAME)


def change_in(comparison: dict[str, Any]) -> Change:
    """Only an interval makes it sure. The gate asks something else: whether a loss is ruled out."""
    if comparison["low"] is not None:
        return BETTER if comparison["low"] > 0 else WORSE if comparison["high"] < 0 else UNCLEAR
    gain = comparison["after"] - comparison["before"]
    return SAME if abs(gain) <= FEW_CASES_MARGIN + 1e-9 else LOOKS_BETTER if gain > 0 else LOOKS_WORSE


def change_of(version: ModelVersion) -> Change | None:
    """A loss in one part of a model outweighs a gain in another."""
    return min(map(change_in, version.gate.get("comparisons", [])), key=BY_WEIGHT.index, default=None)


def judged_versions(project: Project) -> QuerySet[ModelVersion]:
    """Leaves out drafts that were overtaken, and a first version that came from no labels."""
    return project.versions.filter(round__effort__gt=0, gate__has_key="outcome")


def since_the_start(version: ModelVersion) -> list[dict[str, Any]]:
    """Against the oldest version that was scored on the very same labels, if the gate's rival is a later one."""
    rivals = [each["rival"] for each in version.gate.get("comparisons", [])]
    keys = [key for key, scores in version.gate_scores.items() if scores]
    if not (rivals and keys):
        return []
    older = version.project.versions.filter(number__lt=min(rivals), gate_scores__has_any_keys=keys)
    if (oldest := older.only("project", "number", "gate_scores").last()) is None:
        return []
    key = next(key for key in keys if key in oldest.gate_scores)
    pairs = ((oldest.gate_scores[key].get(part), ours) for part, ours in version.gate_scores[key].items())
    return [
        {"title": ours["title"], "rival": oldest.number, "before": theirs["estimate"], "after": ours["estimate"]}
        for theirs, ours in pairs
        if theirs and theirs["title"] == ours["title"]
    ]
