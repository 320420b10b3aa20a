"""Means over readers with both readers and cases taken as random (Obuchowski and Rockette, with Hillis's df).

Comparing two arms is the one-arm analysis of each reader's difference, so one variance serves every design here.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from coverslip.stats.estimates import TINY, Z, wilson
from coverslip.stats.intervals import (
    ONE_CASE,
    Array,
    Statistic,
    critical,
    effective_size,
    proportion,
    square_and_add,
    undefined,
)


@dataclass(frozen=True)
class Test:
    """An estimate with a symmetric interval, tested against zero on both sides. `df` is None for a normal test."""

    __test__ = False

    estimate: float
    se: float
    df: float | None
    low: float
    high: float
    statistic: float | None
    p: float | None


def wald(estimate: float, variance: float, df: float = math.inf) -> Test:
    se = math.sqrt(max(variance, 0))
    statistic = estimate / se if se > TINY else (0.0 if abs(estimate) < TINY else None)
    p = None if statistic is None else float(2 * scipy.special.stdtr(df, -abs(statistic)))
    half = critical(df) * se
    return Test(estimate, se, df if math.isfinite(df) else None, estimate - half, estimate + half, statistic, p)


@dataclass(frozen=True)
class ReaderMean:
    """One figure for each reader, the mean of their variances over cases, and the mean covariance of two of them."""

    figures: Array
    error: float
    covariance: float
    units: int

    @property
    def estimate(self) -> float:
        return float(self.figures.mean())

    @property
    def variance(self) -> float:
        """For a single reader, over cases only."""
        return self.error if len(self.figures) == 1 else self._between + max(self.covariance, 0)

    @property
    def df(self) -> float:
        return self.df_of(self.variance)

    def df_of(self, variance: float) -> float:
        """Hillis's, for a variance of which only the part between readers is uncertain."""
        if len(self.figures) == 1 or self._between < TINY * variance or not self._between:
            return math.inf
        return (len(self.figures) - 1) * (variance / self._between) ** 2

    @property
    def _between(self) -> float:
        return float(self.figures.var(ddof=1)) / len(self.figures)

    def test(self) -> Test:
        return wald(self.estimate, self.variance, self.df)


def jackknifed(figures: Array, reader: Array, unit: Array, shift: Array) -> ReaderMean:
    """From the `shift` of a reader's figure when one unit is left out, given once for each reader and unit she read."""
    readers, units = len(figures), int(unit.max()) + 1
    scale = (units - 1) / units
    errors = scale * float((np.bincount(reader, shift**2) - np.bincount(reader, shift) ** 2 / units).sum())
    of_sum = (units - 1) * float(np.bincount(unit, shift).var())
    return ReaderMean(figures, errors / readers, (of_sum - errors) / max(readers * (readers - 1), 1), units)


def dense_codes(codes: Array) -> Array:
    """The same grouping, numbered from zero without gaps."""
    if codes.max() > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return ((np.bincount(codes) > 0).cumsum() - 1)[codes]


@dataclass(frozen=True)
class Reads:
    """Who read what: a reader, a case and, if patients repeat, a patient for each read."""

    reader: Array
    case: Array
    patient: Array | None = None

    def __len__(self) -> int:
        return len(self.case)

    def __getitem__(self, which: Array | slice) -> "Reads":
        return Reads(self.reader[which], self.case[which], None if self.patient is None else self.patient[which])

    @property
    def cases(self) -> int:
        return int(dense_codes(self.case).max()) + 1 if len(self) else 0

    @property
    def readers(self) -> int:
        return len(np.unique(self.reader))

    @property
    def by_one_reader(self) -> bool:
        return not len(self) or bool((self.reader == self.reader[0]).all())

    def mean(self, values: Array) -> ReaderMean:
        """The mean over readers of each one's mean value. The jackknife leaves out one case or patient at a time."""
        reader, unit = dense_codes(self.reader), dense_codes(self.case if self.patient is None else self.patient)
        sizes = np.bincount(reader)
        figures = np.bincount(reader, values) / sizes
        excess: Array = values - figures[reader]
        weight: Array | int = 1
        if self.patient is not None:
            cells, cell, weight = np.unique((reader << 32) + unit, return_inverse=True, return_counts=True)
            reader, unit, excess = cells >> 32, cells & 0xFFFFFFFF, np.bincount(cell, excess)
        return jackknifed(figures, reader, unit, -excess / np.maximum(sizes[reader] - weight, 1))

    def rate(self, hit: Array, *, otherwise: str) -> Statistic:
        """A reader's share of hits, or the mean reader's, with Wilson's interval at the effective number of cases."""
        alone = self.by_one_reader
        if not len(self) or (alone and self.patient is None):
            return proportion(int(hit.sum()), len(self), otherwise=otherwise)
        mean = self.mean(hit)
        size = min(effective_size(mean.estimate, mean.variance, mean.units), len(self))
        low, high = wilson(mean.estimate, size, critical(mean.df))
        return Statistic(mean.estimate, self.cases, float(low), float(high), hits=int(hit.sum()) if alone else None)

    def difference(self, first: Array, second: Array) -> tuple[Statistic, Test | None]:
        """The first share of hits minus the second, on the same reads, and the plain Obuchowski-Rockette test of it."""
        a, b, gap = self.mean(first), self.mean(second), self.mean(first.astype(float) - second)
        if gap.units < 2:
            return undefined(ONE_CASE, self.cases), None
        test = gap.test()
        low, high = score_interval(a, b, gap, most=len(self))
        return Statistic(gap.estimate, self.cases, low, high, se=test.se), test


def score_interval(first: ReaderMean, second: ReaderMean, gap: ReaderMean, *, most: float) -> tuple[float, float]:
    """Newcombe's interval for a paired difference of shares, on Obuchowski-Rockette variances.

    A model that was lucky also looks steady, so the symmetric interval passes one that is exactly at the margin two
    to three times too often, and has no width at all where nobody errs.
    """
    covariance = (first.variance + second.variance - gap.variance) / 2
    sizes = [min(effective_size(each.estimate, each.variance, gap.units), most) for each in (first, second)]
    correlation = corrected_correlation(covariance, first.variance, second.variance, gap.units)

    def end(side: int) -> float:
        # A model without errors has no variance of its own. The degrees of freedom go by the variance that the
        # interval allows it, or the few readers' t would stretch its share of the width as well.
        ends = partial(newcombe, first.estimate, sizes[0], second.estimate, sizes[1], correlation)
        variance = max(float((ends(Z)[side] - gap.estimate) / Z) ** 2, gap.variance)
        return float(ends(critical(gap.df_of(variance)))[side])

    return end(0), end(1)


def corrected_correlation(covariance: float, first: float, second: float, units: int) -> float:
    """With Newcombe's continuity correction, which keeps the interval open where both always agree."""
    if min(first, second) < TINY:
        return 0
    corrected = max(covariance - 0.5 / units**2, 0) if covariance > 0 else covariance
    return float(np.clip(corrected / math.sqrt(first * second), -1, 1))


def newcombe(
    first: Array | float, first_n: float, second: Array | float, second_n: float, correlation: float, z: float
) -> tuple[Array, Array]:
    (first_low, first_high), (second_low, second_high) = wilson(first, first_n, z), wilson(second, second_n, z)
    return (
        np.maximum(first - second - square_and_add(first - first_low, second_high - second, correlation), -1),
        np.minimum(first - second + square_and_add(first_high - first, second - second_low, correlation), 1),
    )


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from the cases that only one of the two got right."""
    if only_first == only_second:
        return 1.0
    return min(1.0, 2 * float(scipy.special.bdtr(min(only_first, only_second), only_first + only_second, 0.5)))
