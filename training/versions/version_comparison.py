"""Whether a round made the model better, in words for people who know no machine learning."""

from dataclasses import dataclass
from typing import TypedDict

from django.db.models import QuerySet

from coverslip.projects.models import Project
from training.versions.gate_records import StoredComparison
from training.versions.models import ModelVersion
from training.versions.paired_comparison import FEW_CASES_MARGIN


@dataclass(frozen=True)
class Change:
    """The words for a change, and the CSS class that colours them."""

    words: str
    tone: str = ""


class ScoreChange(TypedDict):
    """A gate metric in an older version, the `rival`, and in a newer one."""

    title: str
    rival: int
    before: float
    after: float


WORSE = Change("Worse", "bad")
LOOKS_WORSE = Change("Looks worse", "warn")
BETTER = Change("Better", "good")
LOOKS_BETTER = Change("Looks better", "good")
UNCLEAR = Change("No clear change")
SAME = Change("About the same")
PRECEDENCE = (WORSE, LOOKS_WORSE, BETTER, LOOKS_BETTER, UNCLEAR, SAME)


def overall_change(version: ModelVersion) -> Change | None:
    """How the version differs from its rival as a whole. A loss in one part outweighs a gain in another."""
    changes = [_part_change(comparison) for comparison in version.gate.get("comparisons", [])]
    return min(changes, key=PRECEDENCE.index, default=None)


def _part_change(comparison: StoredComparison) -> Change:
    """A change is sure only if its interval excludes zero. The gate asks something else: is a loss ruled out?"""
    if comparison["low"] is not None and comparison["high"] is not None:
        if comparison["low"] > 0:
            return BETTER
        return WORSE if comparison["high"] < 0 else UNCLEAR
    gain = comparison["after"] - comparison["before"]
    if abs(gain) <= FEW_CASES_MARGIN + 1e-9:
        return SAME
    return LOOKS_BETTER if gain > 0 else LOOKS_WORSE


def judged_versions(project: Project) -> QuerySet[ModelVersion]:
    """The versions that have learnt from labels and been through the gate."""
    return project.versions.filter(round__effort__gt=0, gate__has_key="outcome")


def is_passed_over(version: ModelVersion, promoted: ModelVersion | None) -> bool:
    """Whether another version has been promoted since this one was made, as by a roll back."""
    if promoted is None or promoted.promoted_at is None:
        return False
    return promoted != version and promoted.promoted_at > version.created_at


def since_the_start(version: ModelVersion) -> list[ScoreChange]:
    """Its scores against the oldest version scored on the same labels. Empty unless that is older than its rivals."""
    rival_numbers = [comparison["rival"] for comparison in version.gate.get("comparisons", [])]
    keys = [key for key, scores in version.gate_scores.items() if scores]
    if not rival_numbers or not keys:
        return []
    older = version.project.versions.filter(number__lt=min(rival_numbers), gate_scores__has_any_keys=keys)
    oldest = older.only("project", "number", "gate_scores").last()
    if oldest is None:
        return []
    key = next(key for key in keys if key in oldest.gate_scores)
    changes = []
    for part_name, ours in version.gate_scores[key].items():
        theirs = oldest.gate_scores[key].get(part_name)
        if theirs and theirs["title"] == ours["title"]:
            changes.append(
                ScoreChange(title=ours["title"], rival=oldest.number, before=theirs["estimate"], after=ours["estimate"])
            )
    return changes
