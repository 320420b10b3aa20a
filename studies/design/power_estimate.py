"""What a draft can hope to show about its model."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from coverslip.stats.power import power
from coverslip.stats.study import Endpoint
from studies.design.checklist import DraftCheck
from studies.design.models import Unit

WANTED_POWER = 0.8
SIZES, MARGINS = range(10, 5001, 10), range(1, 31)
PANELS, LARGE_STUDY = range(2, 31), 2000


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


def _first_enough(values: range, chance: Callable[[int], float]) -> int | None:
    index = bisect_left(values, WANTED_POWER, key=chance)
    return values[index] if index < len(values) else None


def estimate_power(review: DraftCheck) -> PowerEstimate | None:
    study, cases = review.study, [item for item in review.cases if not item.seen]
    if not (study.model and cases and review.experts) or study.unit == Unit.FINDINGS:
        return None
    known = [item.truth in study.positives for item in cases if item.truth]
    share = sum(known) / len(known) if 2 * len(known) >= len(cases) else 0.5

    def chance(
        size: int = len(cases), margin_points: float = study.margin_points, experts: int = review.experts
    ) -> float:
        return power(
            cases=size,
            readers=experts,
            positives=round(size * share),
            endpoint=cast(Endpoint, study.endpoint) if study.positive else "accuracy",
            margin=margin_points / 100,
            accuracy=study.expected_percent / 100,
        )

    cases_needed, experts_needed = _first_enough(SIZES, chance), None
    if cases_needed is None and (experts_needed := _first_enough(PANELS, lambda n: chance(LARGE_STUDY, experts=n))):
        cases_needed = _first_enough(SIZES, partial(chance, experts=experts_needed))
    return PowerEstimate(
        cases=len(cases),
        experts=review.experts,
        power=chance(),
        cases_needed=cases_needed,
        experts_needed=experts_needed,
        margin_needed=_first_enough(MARGINS, lambda points: chance(margin_points=points)),
        patients_repeat=len({item.patient for item in cases}) < len(cases),
    )
