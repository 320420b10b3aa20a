"""Two sets of answers to the same reads, compared: a model with the readers, or one arm with the other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from coverslip.stats.accuracy import LACKING, Marked
from coverslip.stats.intervals import Statistic, undefined
from coverslip.stats.readers import Test, mcnemar

Verdict = Literal["non-inferior", "inferior", "inconclusive", "undefined"]


@dataclass(frozen=True)
class McNemar:
    only_first: int
    only_second: int
    p: float


@dataclass(frozen=True)
class Difference:
    """`first` minus `second` on the same cases.

    Several readers get the plain Obuchowski-Rockette test beside the interval, and one reader McNemar's, unless
    patients repeat.
    """

    first: Statistic
    second: Statistic
    difference: Statistic
    readers: int
    obuchowski_rockette: Test | None = None
    mcnemar: McNemar | None = None


@dataclass(frozen=True)
class NonInferiority:
    """The model minus the mean reader. The verdict rests on the `endpoint` measures, all of which must pass."""

    verdict: Verdict
    reason: str
    margin: float
    endpoint: list[str]
    measures: dict[str, Difference]


def differences(first: Marked, second: Marked) -> dict[str, Difference]:
    """Both hold the same reads and the same reference."""
    return {measure: _difference(first, second, measure) for measure in first.measures()}


def _difference(first: Marked, second: Marked, measure: str) -> Difference:
    (counted, first_right), (_, second_right) = first.outcomes(measure), second.outcomes(measure)
    reads, rates = first.reads[counted], (first.rate(measure), second.rate(measure))
    if not len(reads):
        return Difference(*rates, undefined(LACKING[measure if len(counted) else "accuracy"]), 0)
    difference, test = reads.difference(first_right, second_right)
    if not reads.by_one_reader:
        return Difference(*rates, difference, reads.readers, obuchowski_rockette=test)
    only = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    return Difference(*rates, difference, 1, mcnemar=McNemar(*only, mcnemar(*only)) if reads.patient is None else None)


def verdict_on(difference: Difference, margin: float) -> tuple[Verdict, str]:
    gap = difference.difference
    if gap.low is None or gap.high is None:
        return "undefined", gap.reason
    if difference.readers < 2:
        return "undefined", "undefined, because one reader cannot show how much readers differ"
    return "non-inferior" if gap.low > -margin else "inferior" if gap.high < -margin else "inconclusive", ""


def non_inferiority(measures: dict[str, Difference], endpoint: Collection[str], margin: float) -> NonInferiority:
    verdicts = dict(verdict_on(measures[measure], margin) for measure in endpoint)
    worst_first: tuple[Verdict, ...] = ("inferior", "undefined", "inconclusive", "non-inferior")
    verdict = next(each for each in worst_first if each in verdicts)
    return NonInferiority(verdict, verdicts[verdict], margin, list(endpoint), measures)
