"""Comparing one part of two versions on the same validation cases, with a paired bootstrap over cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, RESAMPLES
from training.methods.interface import Part
from training.versions.gate_records import PartScores, WorseCase
from training.versions.models import ModelVersion

PASSED = "passed"
WORSE = "worse"
INCONCLUSIVE = "inconclusive"
FEW_CASES_MARGIN = 0.01  # the loss that is tolerated where there are too few cases for an interval
CASE_LOSS_MARGIN = 0.005  # a case counts as worse if it loses more than this

CaseCounts = NDArray[np.float64]
"""A row of counts for each case."""


@dataclass(frozen=True)
class Comparison:
    """A part's gate metric in a rival version (`before`) and in the new one (`after`)."""

    title: str
    rival: int
    before: float
    after: float
    cases: int
    margin: float
    worse: list[WorseCase]
    """Largest loss first."""
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval of the difference. None under ten cases."""

    @property
    def outcome(self) -> str:
        if self.low is None or self.high is None:
            return PASSED if self.after >= self.before - self.margin - 1e-9 else WORSE
        if self.low > -self.margin:
            return PASSED
        return WORSE if self.high < 0 else INCONCLUSIVE

    def __str__(self) -> str:
        interval = f" (difference {self.low:+.3f} to {self.high:+.3f})" if self.low is not None else ""
        return f"{self.title} {self.after:.3f} against {self.before:.3f} for version {self.rival}{interval}"


def compare_part(part: Part, version: ModelVersion, earlier: list[ModelVersion], key: str) -> Comparison | None:
    """Compare with the promoted version or, under ten cases, with the best of the `earlier` ones.

    None if the promoted version has no score of the same metric on the validation set that `key` stands for.
    """
    ours = version.gate_scores[key][part.name]
    scores_by_rival = _rival_scores(part, ours["title"], earlier, key)
    rival = next((rival for rival in scores_by_rival if rival.promoted), None)
    if rival is None:
        return None
    cases = sorted(ours["counts"].keys() & scores_by_rival[rival]["counts"].keys())
    few_cases = len(cases) < MIN_CASES_FOR_INTERVAL
    if few_cases:
        rival = max(scores_by_rival, key=lambda candidate: scores_by_rival[candidate]["estimate"])
    theirs = scores_by_rival[rival]

    cases = [case for case in cases if case in theirs["counts"]]
    # Resampling must not depend on the ids of the cases, which differ between installations.
    cases.sort(key=lambda case: (list(theirs["counts"][case]), list(ours["counts"][case])))
    before = np.array([theirs["counts"][case] for case in cases], float)
    after = np.array([ours["counts"][case] for case in cases], float)
    low, high = (None, None) if few_cases else _difference_interval(part, before, after)
    return Comparison(
        title=ours["title"],
        rival=rival.number,
        before=theirs["estimate"],
        after=ours["estimate"],
        cases=len(cases),
        margin=FEW_CASES_MARGIN if few_cases else version.project.gate_margin,
        worse=_worse_cases(part, cases, before, after),
        low=low,
        high=high,
    )


def _rival_scores(part: Part, title: str, rivals: list[ModelVersion], key: str) -> dict[ModelVersion, PartScores]:
    """The scores of those rivals that have the same metric for this part on this validation set."""
    scores_by_rival = {}
    for rival in rivals:
        scores = rival.gate_scores.get(key, {}).get(part.name)
        if scores and scores.get("title") == title:
            scores_by_rival[rival] = scores
    return scores_by_rival


def _worse_cases(part: Part, cases: list[str], before: CaseCounts, after: CaseCounts) -> list[WorseCase]:
    worse = []
    for index, case in enumerate(cases):
        old_value = part.gate_value(before[[index]])
        new_value = part.gate_value(after[[index]])
        if new_value is not None and new_value < _or_perfect(old_value) - CASE_LOSS_MARGIN:
            worse.append(WorseCase(case=case, before=old_value, after=new_value))
    return sorted(worse, key=lambda loss: loss["after"] - _or_perfect(loss["before"]))


def _or_perfect(value: float | None) -> float:
    """A case without any target or finding has no figure. That is a right answer, so finding something is a loss."""
    return 1.0 if value is None else value


def _difference_interval(part: Part, before: CaseCounts, after: CaseCounts) -> tuple[float, float]:
    case_count = len(before)
    differences = []
    for rows in np.random.default_rng(0).integers(case_count, size=(RESAMPLES, case_count)):
        old_value = part.gate_value(before[rows])
        new_value = part.gate_value(after[rows])
        if old_value is not None and new_value is not None:
            differences.append(new_value - old_value)
    low, high = np.percentile(differences, [2.5, 97.5])
    return float(low), float(high)
