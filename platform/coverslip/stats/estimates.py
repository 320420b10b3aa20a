"""Estimates with their number of cases and a 95% interval: Wilson's, or a bootstrap over cases."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_CASES_FOR_INTERVAL = 10
RESAMPLES = 2000
LEVEL = 0.025
"""Each side of an interval, and so the level of a one-sided test."""
Z = NormalDist().inv_cdf(1 - LEVEL)
TINY = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A figure over `n` cases with a 95% interval or, for few cases, their own values. Undefined has a `reason`."""

    estimate: float | None
    n: int
    low: float | None = None
    high: float | None = None
    cases: dict[str, float | None] = field(default_factory=dict)
    reason: str = ""


def wilson(share: Any, n: Any, z: Any = Z) -> tuple[Any, Any]:
    """Wilson's score interval, for numbers or arrays. `n` need not be whole."""
    spread = z * z / n
    centre = share + spread / 2
    half_width = np.sqrt(spread * (share * (1 - share) + spread / 4))
    low = (centre - half_width) / (1 + spread)
    high = (centre + half_width) / (1 + spread)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def never_certain(share: Estimate, cases: ArrayLike) -> Estimate:
    """Replace a share's interval of zero width by Wilson's over the number of `cases`.

    A bootstrap shows no spread when all cases are alike, as when none has an error. For a mean of shares, `cases` has
    a number for each share, and their intervals are averaged.
    """
    if share.low is None or share.high is None:
        return share
    if share.high - share.low > TINY or not 0 <= share.low <= 1:
        return share
    low, high = wilson(share.estimate, np.asarray(cases))
    return replace(share, low=float(np.mean(low)), high=float(np.mean(high)))


def pooled_ratio(counts: Mapping[str, tuple[float, float]], *, undefined: str) -> Estimate:
    """Summed numerators over summed denominators of the cases; the interval resamples whole cases."""
    table = np.array(list(counts.values()), float).reshape(-1, 2)
    n = len(table)
    numerator, denominator = table.sum(axis=0)
    if not denominator:
        return Estimate(None, n, reason=undefined)
    estimate = float(numerator / denominator)
    if n < MIN_CASES_FOR_INTERVAL:
        return Estimate(estimate, n, cases={case: _ratio(*pair) for case, pair in counts.items()})
    times_drawn = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    sums = times_drawn @ table
    sums = sums[sums[:, 1] > 0]
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5])
    return never_certain(Estimate(estimate, n, float(low), float(high)), np.count_nonzero(table[:, 1]))


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def over_cases(
    counts: Mapping[str, ArrayLike], statistic: Callable[[NDArray[np.float64]], float | None], *, undefined: str
) -> Estimate:
    """Any statistic of a table with a row for each case; the interval resamples whole cases."""
    table = np.array(list(counts.values()), float)
    n = len(counts)
    estimate = statistic(table) if n else None
    if estimate is None:
        return Estimate(None, n, reason=undefined)
    if n < MIN_CASES_FOR_INTERVAL:
        return Estimate(estimate, n, cases={case: statistic(table[[row]]) for row, case in enumerate(counts)})
    resampled = []
    for rows in np.random.default_rng(0).integers(n, size=(RESAMPLES, n)):
        value = statistic(table[rows])
        if value is not None:
            resampled.append(value)
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(estimate, n, float(low), float(high))
