"""Coefficients of agreement.

Those for many readers take `counts`, an array (dense or sparse) with a row for each case and a column for each answer,
so a missing vote is simply not counted. `patients` has a number for each row. Intervals are over cases or patients:
they describe these readers.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import scipy

from coverslip.stats.consensus import dense_blocks
from coverslip.stats.estimates import TINY, wilson
from coverslip.stats.intervals import ONE_CASE, Array, Statistic, critical, effective_size, undefined, variance_of_sum

NO_OVERLAP = "no case was classified by two readers"
ONE_ANSWER = "every vote gave the same answer, which chance alone would explain"


def distances(values: Sequence[float] | Array, power: int) -> Array:
    """How far apart any two answers are, from 0 to 1. Power 0 is plain, 1 linear and 2 quadratic."""
    gaps = np.abs(np.subtract.outer(values, values)).astype(float)
    return np.where(gaps > 0, (gaps / (gaps.max(initial=0) or 1)) ** power, 0)


def percent_agreement(counts: Any, patients: Array | None = None) -> Statistic:
    """The share of pairs of readers that agree, averaged over the cases with two or more votes."""
    counts, votes, patients = _cases_with(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    differing = _differing(counts, votes, _plain(counts))
    return _coefficient(differing.mean(), 1, (differing - differing.mean()) / len(votes), patients)


def unanimous(counts: Any, patients: Array | None = None) -> Statistic:
    """Of the cases with two or more votes, the share on which all votes are the same."""
    counts, votes, patients = _cases_with(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    split = (_differing(counts, votes, _plain(counts)) > TINY).astype(float)
    return _coefficient(split.mean(), 1, (split - split.mean()) / len(votes), patients)


def fleiss_kappa(counts: Any, patients: Array | None = None) -> Statistic:
    """In Gwet's form, which is Fleiss's own where no vote is missing."""
    return _multi_reader(counts, patients, None, gwet=False)


def gwet_ac(counts: Any, patients: Array | None = None, apart: Array | None = None) -> Statistic:
    """AC1 or, given the `distances` between answers, AC2."""
    return _multi_reader(counts, patients, apart, gwet=True)


def fleiss_z(counts: Any) -> float | None:
    """Kappa over its standard error under pure chance. None unless all cases have equally many votes."""
    counts, votes, _ = _cases_with(1, counts, None)
    kappa = fleiss_kappa(counts).estimate
    if kappa is None or np.ptp(votes):
        return None
    shares = counts.sum(axis=0) / votes.sum()
    spread = shares * (1 - shares)
    variance = 2 * (spread.sum() ** 2 - spread @ (1 - 2 * shares)) / (votes.sum() * (votes[0] - 1) * spread.sum() ** 2)
    return kappa / math.sqrt(variance)


def krippendorff_alpha(
    counts: Any,
    patients: Array | None = None,
    *,
    level: Literal["nominal", "ordinal", "interval"] = "nominal",
    values: Sequence[float] | Array | None = None,
) -> Statistic:
    """The columns are in scale order. The interval level uses their `values`, by default evenly spaced."""
    counts, votes, patients = _cases_with(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    totals, total = counts.sum(axis=0), votes.sum()
    if np.count_nonzero(totals) < 2:
        return undefined(ONE_ANSWER, len(votes))
    ranks = totals.cumsum() - totals / 2
    places = ranks if level == "ordinal" else np.arange(len(totals)) if values is None else values
    apart = distances(places, 0 if level == "nominal" else 2)
    differing = _differing(counts, votes, apart) * votes
    observed, expected = differing.sum() / total, totals @ apart @ totals / (total * (total - 1))
    ratio = observed / expected

    # How a case moves the two disagreements, directly and through each of its votes.
    pull = -2 * ratio * (apart @ totals) / (total * (total - 1))
    if level == "ordinal":  # a vote also moves the ranks
        together = (counts.T @ (scipy.sparse.diags_array(1 / (votes - 1)) @ counts)).toarray() / total
        excess = together - ratio * np.outer(totals, totals) / (total * (total - 1))
        by_rank = 4 * (excess * np.subtract.outer(ranks, ranks)).sum(axis=1) / np.ptp(ranks) ** 2
        pull += by_rank[::-1].cumsum()[::-1] - by_rank / 2
    parts = (differing + observed * votes) / total + counts @ pull
    return _coefficient(observed, expected, parts / expected, patients)


def cohen_kappa(first: Array, second: Array, apart: Array, patients: Array | None = None) -> Statistic:
    """For two readers' answers on the same cases, as codes into `distances`."""
    n, size = len(first), len(apart)
    if not n:
        return undefined("the two classified no case in common")
    rows, columns = np.bincount(first, minlength=size) / n, np.bincount(second, minlength=size) / n
    from_first, from_second = apart @ columns, rows @ apart
    expected = float(rows @ from_first)
    if expected < TINY:
        return undefined("the two gave one and the same answer throughout", n)
    differing = apart[first, second]
    observed = differing.mean()
    parts = (differing - observed / expected * (from_first[first] + from_second[second])) / (n * expected)
    return _coefficient(observed, expected, parts, patients, large_sample=True)


def _multi_reader(counts: Any, patients: Array | None, apart: Array | None, *, gwet: bool) -> Statistic:
    counts, votes, patients = _cases_with(1, counts, patients)
    paired, (n, size) = votes > 1, counts.shape
    if not paired.any():
        return undefined(NO_OVERLAP)
    apart = _plain(counts) if apart is None else apart
    own_shares = scipy.sparse.diags_array(1 / votes) @ counts
    shares = own_shares.sum(axis=0) / n
    if np.count_nonzero(shares) < 2:
        return undefined(ONE_ANSWER, n)
    by_chance = own_shares @ ((1 - apart).sum() / (size * (size - 1)) * (1 - shares) if gwet else shares)
    expected, differing = 1 - by_chance.mean(), _differing(counts, votes, apart)
    observed = differing[paired].mean()
    own_kappa = paired * (1 - differing / expected) / paired.mean()
    parts = (own_kappa - 2 * observed / expected * (by_chance - by_chance.mean()) / expected) / n
    return _coefficient(observed, expected, parts, patients)


def _coefficient(
    observed: float, expected: float, parts: Array, patients: Array | None, *, large_sample: bool = False
) -> Statistic:
    """One minus observed over expected disagreement, given each case's part in its error.

    The interval is Wilson's for the observed disagreement, so it leans away from 1 and is not empty at 1.
    """
    variance, units = variance_of_sum(parts - parts.mean(), patients)
    if units < 2:
        return undefined(ONE_CASE, len(parts))
    if large_sample and patients is None:  # the variance of Fleiss, Cohen and Everitt divides by n, not n - 1
        variance *= (units - 1) / units
    observed = min(max(observed, 0), 1)
    least, most = wilson(observed, effective_size(observed, variance * expected**2, units), critical(units - 1))
    estimate = float(1 - observed / expected)
    low = max(float(1 - most / expected), min(estimate, -1))
    return Statistic(estimate, len(parts), low, float(1 - least / expected), se=math.sqrt(variance))


def _cases_with(
    least: int, counts: Any, patients: Array | None
) -> tuple["scipy.sparse.csr_array", Array, Array | None]:
    counts = scipy.sparse.csr_array(counts, dtype=float)
    votes = counts.sum(axis=1)
    kept = np.flatnonzero(votes >= least)
    return counts[kept], votes[kept], None if patients is None else patients[kept]


def _plain(counts: "scipy.sparse.csr_array") -> Array:
    return 1 - np.eye(counts.shape[1])


def _differing(counts: "scipy.sparse.csr_array", votes: Array, apart: Array) -> Array:
    """For each case, the mean distance between two of its votes."""
    sums = np.concatenate([((block @ apart) * block).sum(axis=1) for _, block in dense_blocks(counts)])
    return sums / np.maximum(votes * (votes - 1), 1)
