"""Two sets of answers to the same reads, compared: a model with the readers, or one arm with the other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from coverslip.stats.accuracy import JudgedReads
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.readers import Test, mcnemar

Verdict = Literal["non-inferior", "inferior", "inconclusive", "undefined"]
WORST_FIRST: tuple[Verdict, ...] = ("inferior", "undefined", "inconclusive", "non-inferior")
MIN_UNITS_FOR_CLAIM = 6
"""Five cases all fall one way by chance once in 32 times, which is more often than the level of 0.025 allows."""
TOO_FEW_UNITS = f"cases of fewer than {MIN_UNITS_FOR_CLAIM} patients cannot rule out chance"


@dataclass(frozen=True)
class McNemar:
    """How many cases only the first and only the second got right, and the exact two-sided p."""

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
    units: int = 0
    """The number of patients, or of cases if each has its own."""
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


def paired_differences(first: JudgedReads, second: JudgedReads) -> dict[str, Difference]:
    """`first` minus `second` in each measure. Both hold the same reads and the same reference."""
    return {measure: _difference(first, second, measure) for measure in first.measures()}


def _difference(first: JudgedReads, second: JudgedReads, measure: str) -> Difference:
    counted, first_right = first.outcomes(measure)
    _, second_right = second.outcomes(measure)
    first_rate = first.rate(measure)
    second_rate = second.rate(measure)
    reads = first.reads[counted]
    if not len(reads):
        return Difference(first_rate, second_rate, undefined(first.undefined_reason(measure)), readers=0)
    difference, test = reads.difference(first_right, second_right)
    if not reads.by_one_reader:
        return Difference(first_rate, second_rate, difference, reads.readers, reads.units, obuchowski_rockette=test)
    exact_test = _mcnemar_test(first_right, second_right) if reads.patient is None else None
    return Difference(first_rate, second_rate, difference, readers=1, units=reads.units, mcnemar=exact_test)


def _mcnemar_test(first_right: Array, second_right: Array) -> McNemar:
    only_first = int((first_right & ~second_right).sum())
    only_second = int((second_right & ~first_right).sum())
    return McNemar(only_first, only_second, mcnemar(only_first, only_second))


def measure_verdict(difference: Difference, margin: float) -> tuple[Verdict, str]:
    """The verdict on one measure and, unless its interval alone decides it, the reason."""
    gap = difference.difference
    if gap.low is None or gap.high is None:
        return "undefined", gap.reason
    if difference.readers < 2:
        return "undefined", "undefined, because one reader cannot show how much readers differ"
    if gap.low <= -margin <= gap.high:
        return "inconclusive", ""
    if difference.units < MIN_UNITS_FOR_CLAIM:
        return "inconclusive", TOO_FEW_UNITS
    return ("non-inferior" if gap.low > -margin else "inferior"), ""


def non_inferiority(measures: dict[str, Difference], endpoint: Collection[str], margin: float) -> NonInferiority:
    """The overall verdict is the worst of those on the `endpoint` measures."""
    reasons = dict(measure_verdict(measures[measure], margin) for measure in endpoint)
    verdict = min(reasons, key=WORST_FIRST.index)
    return NonInferiority(verdict, reasons[verdict], margin, list(endpoint), measures)
