"""A draft's statistical power to show that its model is non-inferior, and what would raise it."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from coverslip.stats.power import power
from coverslip.stats.study import Endpoint
from studies.design.checklist import DraftCheck
from studies.design.models import Item, Study, Unit

WANTED_POWER = 0.8
CASE_COUNTS = range(10, 5001, 10)
EXPERT_COUNTS = range(2, 31)
MARGINS_POINTS = range(1, 31)
LARGE_STUDY_CASES = 2000


@dataclass(frozen=True)
class PowerEstimate:
    cases: int
    experts: int
    power: float
    """The chance of the verdict "non-inferior" for a model that is just as good as the experts."""
    cases_needed: int | None
    """For `WANTED_POWER` with these experts, if any number will do."""
    experts_needed: int | None
    """Where no number of cases will do: the panel with which a large study would, and `cases_needed` is for that."""
    margin_needed: int | None
    """For `WANTED_POWER` with these cases and experts, in percentage points."""
    patients_repeat: bool


def _smallest_sufficient(values: range, power_at: Callable[[int], float]) -> int | None:
    """The first value that gives `WANTED_POWER`, if any does."""
    index = bisect_left(values, WANTED_POWER, key=power_at)
    return values[index] if index < len(values) else None


def _positive_share(study: Study, cases: list[Item]) -> float:
    """The share of positives among the cases with a known truth. One half is assumed if most have none."""
    known = [item for item in cases if item.truth]
    if 2 * len(known) < len(cases):
        return 0.5
    return sum(item.truth in study.positives for item in known) / len(known)


def estimate_power(check: DraftCheck) -> PowerEstimate | None:
    """None if the study gives no verdict on a model."""
    study = check.study
    cases = [item for item in check.cases if not item.seen]
    if not (study.model and cases and check.experts) or study.unit == Unit.FINDINGS:
        return None
    positive_share = _positive_share(study, cases)

    def power_with(
        case_count: int = len(cases), margin_points: float = study.margin_points, experts: int = check.experts
    ) -> float:
        return power(
            cases=case_count,
            readers=experts,
            positives=round(case_count * positive_share),
            endpoint=cast(Endpoint, study.endpoint) if study.positive else "accuracy",
            margin=margin_points / 100,
            accuracy=study.expected_percent / 100,
        )

    cases_needed = _smallest_sufficient(CASE_COUNTS, power_with)
    experts_needed = None
    if cases_needed is None:
        experts_needed = _smallest_sufficient(EXPERT_COUNTS, lambda count: power_with(LARGE_STUDY_CASES, experts=count))
    if experts_needed:
        cases_needed = _smallest_sufficient(CASE_COUNTS, partial(power_with, experts=experts_needed))
    return PowerEstimate(
        cases=len(cases),
        experts=check.experts,
        power=power_with(),
        cases_needed=cases_needed,
        experts_needed=experts_needed,
        margin_needed=_smallest_sufficient(MARGINS_POINTS, lambda points: power_with(margin_points=points)),
        patients_repeat=len({item.patient for item in cases}) < len(cases),
    )
