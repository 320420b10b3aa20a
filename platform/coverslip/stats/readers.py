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
    critical_t,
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
    """The Wald test and interval: Student's, or the normal one for infinite `df`."""
    se = math.sqrt(max(variance, 0))
    statistic = None
    if se > TINY:
        statistic = estimate / se
    elif abs(estimate) < TINY:
        statistic = 0.0
    half_width = critical_t(df) * se
    return Test(
        estimate=estimate,
        se=se,
        df=df if math.isfinite(df) else None,
        low=estimate - half_width,
        high=estimate + half_width,
        statistic=statistic,
        p=None if statistic is None else float(2 * scipy.special.stdtr(df, -abs(statistic))),
    )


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
        """The variance of the mean. For a single reader, it is over cases only."""
        return self.error if len(self.figures) == 1 else self._between_readers + max(self.covariance, 0)

    @property
    def df(self) -> float:
        return self.df_of(self.variance)

    def df_of(self, variance: float) -> float:
        """Hillis's degrees of freedom, for a variance of which only the part between readers is uncertain."""
        if len(self.figures) == 1 or self._between_readers < TINY * variance or not self._between_readers:
            return math.inf
        return (len(self.figures) - 1) * (variance / self._between_readers) ** 2

    @property
    def _between_readers(self) -> float:
        return float(self.figures.var(ddof=1)) / len(self.figures)

    def test(self) -> Test:
        return wald(self.estimate, self.variance, self.df)


def jackknifed(figures: Array, reader: Array, unit: Array, shift: Array) -> ReaderMean:
    """The mean of the readers' `figures`, with jackknife variances.

    `shift` is how a reader's figure moves when one unit (a case or a patient) is left out. It is given once for each
    `reader` and `unit` that she read.
    """
    readers = len(figures)
    units = int(unit.max()) + 1
    scale = (units - 1) / units
    errors = scale * float((np.bincount(reader, shift**2) - np.bincount(reader, shift) ** 2 / units).sum())
    total_variance = (units - 1) * float(np.bincount(unit, shift).var())
    covariance = (total_variance - errors) / max(readers * (readers - 1), 1)
    return ReaderMean(figures, errors / readers, covariance, units)


def dense_codes(codes: Array) -> Array:
    """The same grouping, numbered from zero without gaps."""
    if codes.max() > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    is_used = np.bincount(codes) > 0
    return (is_used.cumsum() - 1)[codes]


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
    def units(self) -> int:
        """The number of independent cases or, if patients repeat, of patients."""
        return self.cases if self.patient is None else len(np.unique(self.patient))

    @property
    def readers(self) -> int:
        return len(np.unique(self.reader))

    @property
    def by_one_reader(self) -> bool:
        return not len(self) or bool((self.reader == self.reader[0]).all())

    def mean(self, values: Array) -> ReaderMean:
        """The mean over readers of each one's mean value. The jackknife leaves out one case or patient at a time."""
        reader = dense_codes(self.reader)
        unit = dense_codes(self.case if self.patient is None else self.patient)
        sizes = np.bincount(reader)
        figures = np.bincount(reader, values) / sizes
        excess: Array = values - figures[reader]
        weight: Array | int = 1
        if self.patient is not None:  # one entry for each reader and patient
            cells, cell, weight = np.unique((reader << 32) + unit, return_inverse=True, return_counts=True)
            reader, unit = np.divmod(cells, 1 << 32)
            excess = np.bincount(cell, excess)
        shift = -excess / np.maximum(sizes[reader] - weight, 1)
        return jackknifed(figures, reader, unit, shift)

    def rate(self, hit: Array, *, otherwise: str) -> Statistic:
        """A reader's share of hits, or the mean reader's, with Wilson's interval at the effective number of cases."""
        one_reader = self.by_one_reader
        if not len(self) or (one_reader and self.patient is None):
            return proportion(int(hit.sum()), len(self), otherwise=otherwise)
        mean = self.mean(hit)
        size = min(effective_size(mean.estimate, mean.variance, mean.units), len(self))
        low, high = wilson(mean.estimate, size, critical_t(mean.df))
        hits = int(hit.sum()) if one_reader else None
        return Statistic(mean.estimate, self.cases, float(low), float(high), hits=hits)

    def difference(self, first: Array, second: Array) -> tuple[Statistic, Test | None]:
        """The first share of hits minus the second, on the same reads, and the plain Obuchowski-Rockette test of it."""
        gap = self.mean(first.astype(float) - second)
        if gap.units < 2:
            return undefined(ONE_CASE, self.cases), None
        test = gap.test()
        low, high = score_interval(self.mean(first), self.mean(second), gap, most=len(self))
        return Statistic(gap.estimate, self.cases, low, high, se=test.se), test


def score_interval(first: ReaderMean, second: ReaderMean, gap: ReaderMean, *, most: float) -> tuple[float, float]:
    """Newcombe's interval for a paired difference of shares, on Obuchowski-Rockette variances.

    A model that was lucky also looks steady, so the symmetric interval passes one that is exactly at the margin two
    to three times too often, and has no width at all where nobody errs.
    """
    covariance = (first.variance + second.variance - gap.variance) / 2
    first_size = min(effective_size(first.estimate, first.variance, gap.units), most)
    second_size = min(effective_size(second.estimate, second.variance, gap.units), most)
    correlation = corrected_correlation(covariance, first.variance, second.variance, gap.units)
    interval = partial(newcombe, first.estimate, first_size, second.estimate, second_size, correlation)

    def end(side: int) -> float:
        # A model without errors has no variance of its own. The degrees of freedom go by the variance that the
        # interval allows it, or the few readers' t would stretch its share of the width as well.
        variance = max(float((interval(Z)[side] - gap.estimate) / Z) ** 2, gap.variance)
        t = critical_t(gap.df_of(variance))
        return float(interval(t)[side])

    return end(0), end(1)


def corrected_correlation(covariance: float, first: float, second: float, units: int) -> float:
    """The correlation for a covariance and two variances.

    It has Newcombe's continuity correction, which keeps the interval open where both always agree.
    """
    if min(first, second) < TINY:
        return 0
    corrected = max(covariance - 0.5 / units**2, 0) if covariance > 0 else covariance
    return float(np.clip(corrected / math.sqrt(first * second), -1, 1))


def newcombe(
    first: Array | float, first_n: float, second: Array | float, second_n: float, correlation: float, z: float
) -> tuple[Array, Array]:
    """The ends of Newcombe's interval for the `first` share minus the `second`."""
    first_low, first_high = wilson(first, first_n, z)
    second_low, second_high = wilson(second, second_n, z)
    low = first - second - square_and_add(first - first_low, second_high - second, correlation)
    high = first - second + square_and_add(first_high - first, second - second_low, correlation)
    return np.maximum(low, -1), np.minimum(high, 1)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from the cases that only one of the two got right."""
    if only_first == only_second:
        return 1.0
    return min(1.0, 2 * float(scipy.special.bdtr(min(only_first, only_second), only_first + only_second, 0.5)))
