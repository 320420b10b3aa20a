"""What a draft can hope to show about its model."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import cast

from coverslip.stats.power import power
from coverslip.stats.study import Endpoint
from studies.review import Review

WANTED_POWER = 0.8
SIZES = range(10, 5001, 10)


@dataclass(frozen=True)
class Outlook:
    cases: int
    experts: int
    power: float
    """The chance of the verdict "non-inferior" for a model that is just as good as the experts."""
    cases_needed: int | None
    """For `WANTED_POWER` with these experts, if any number will do."""
    patients_repeat: bool


def outlook_of(review: Review) -> Outlook | None:
    study, cases = review.study, [item for item in review.cases if not item.seen]
    if not (study.version and cases and review.experts):
        return None
    known = [item.truth in study.positives for item in cases if item.truth]
    share = sum(known) / len(known) if 2 * len(known) >= len(cases) else 0.5

    def chance(size: int) -> float:
        return power(
            cases=size,
            readers=len(review.experts),
            positives=round(size * share),
            endpoint=cast(Endpoint, study.endpoint) if study.positive else "accuracy",
            margin=study.margin_points / 100,
            accuracy=study.expected_percent / 100,
        )

    enough = bisect_left(SIZES, WANTED_POWER, key=chance)
    return Outlook(
        cases=len(cases),
        experts=len(review.experts),
        power=chance(len(cases)),
        cases_needed=SIZES[enough] if enough < len(SIZES) else None,
        patients_repeat=len({item.patient for item in cases}) < len(cases),
    )
