"""95% intervals that keep their coverage near 0% and 100%, where most figures of a reader study lie."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from coverslip.stats.estimates import LEVEL, TINY, Estimate, Z, wilson

Array = NDArray[Any]
ONE_CASE = "it needs cases from at least two patients"


@dataclass(frozen=True)
class Statistic(Estimate):
    """An estimate with its standard error or, for a plain share, the count of `hits` among its `n` cases."""

    se: float | None = None
    hits: int | None = None


def undefined(because: str, n: int = 0) -> Statistic:
    return Statistic(None, n, reason=f"undefined, because {because}")


def critical_t(df: float) -> float:
    """Student's t that leaves `LEVEL` above it."""
    return Z if math.isinf(df) else float(scipy.special.stdtrit(df, 1 - LEVEL))


def clopper_pearson(hits: int, n: int, level: float = LEVEL) -> tuple[float, float]:
    """The exact binomial interval, which leaves `level` on each side."""
    low = scipy.special.betaincinv(hits, n - hits + 1, level) if hits else 0
    high = scipy.special.betaincinv(hits + 1, n - hits, 1 - level) if hits < n else 1
    return float(low), float(high)


def proportion(hits: int, n: int, *, otherwise: str = "there are no cases") -> Statistic:
    """A share with Wilson's interval. Without any case it is undefined, for the reason `otherwise`."""
    if not n:
        return undefined(otherwise)
    low, high = wilson(hits / n, n)
    return Statistic(hits / n, n, float(low), float(high), hits=hits)


def effective_size(share: float, variance: float, independent: int) -> float:
    """How many independent trials would give a share this variance. Without any variation, the independent cases."""
    if variance > TINY and TINY < share < 1 - TINY:
        return share * (1 - share) / variance
    return independent


def variance_of_sum(parts: Array, patients: Array | None) -> tuple[float, int]:
    """The variance of a figure whose error is the sum of the cases' `parts`, and the number of independent units."""
    if patients is not None:
        _, patient_codes = np.unique(patients, return_inverse=True)
        parts = np.bincount(patient_codes, parts)
    units = len(parts)
    variance = float(units * parts.var(ddof=1)) if units > 1 else math.nan
    return variance, units


def square_and_add(first: Any, second: Any, correlation: Any = 0) -> Any:
    """The margin of error of a difference, from those of its two terms (Newcombe; Zou and Donner)."""
    return np.sqrt(np.maximum(first**2 + second**2 - 2 * correlation * first * second, 0))


def combine_independent(
    function: Callable[[Any, Any], Any], first: Statistic, second: Statistic, back: Callable[[Any], Any] = float
) -> Statistic:
    """`back(function(first, second))` with its interval. `function` must be monotonic in both arguments."""
    n = first.n + second.n
    if first.estimate is None or second.estimate is None:
        return Statistic(None, n, reason=first.reason or second.reason)
    first_values = np.array([first.low, first.estimate, first.high])
    second_values = np.array([second.low, second.estimate, second.high])
    with np.errstate(divide="ignore", invalid="ignore"):
        grid = function(first_values[:, None], second_values[None, :])
    middle = grid[1, 1]
    along_first = grid[:, 1]
    along_second = grid[1]
    if np.isfinite(middle):
        low = middle - square_and_add(middle - along_first.min(), middle - along_second.min())
        high = middle + square_and_add(along_first.max() - middle, along_second.max() - middle)
    else:
        low = np.nanmin(grid)
        high = np.nanmax(grid)
    return Statistic(float(back(middle)), n, float(back(low)), float(back(high)))
