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
from coverslip.stats.intervals import ONE_CASE, Array, Statistic, critical_t, effective_size, undefined, variance_of_sum

NO_OVERLAP = "no case was classified by two readers"
ONE_ANSWER = "every vote gave the same answer, which chance alone would explain"


def distances(values: Sequence[float] | Array, power: int) -> Array:
    """How far apart any two answers are, from 0 to 1. Power 0 is plain, 1 linear and 2 quadratic."""
    gaps = np.abs(np.subtract.outer(values, values)).astype(float)
    widest = gaps.max(initial=0) or 1
    return np.where(gaps > 0, (gaps / widest) ** power, 0)


def percent_agreement(counts: Any, patients: Array | None = None) -> Statistic:
    """The share of pairs of readers that agree, averaged over the cases with two or more votes."""
    counts, votes, patients = _cases_with_votes(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    differing = _disagreement(counts, votes, _nominal_distances(counts))
    return _coefficient(differing.mean(), 1, (differing - differing.mean()) / len(votes), patients)


def unanimous(counts: Any, patients: Array | None = None) -> Statistic:
    """Of the cases with two or more votes, the share on which all votes are the same."""
    counts, votes, patients = _cases_with_votes(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    split = (_disagreement(counts, votes, _nominal_distances(counts)) > TINY).astype(float)
    return _coefficient(split.mean(), 1, (split - split.mean()) / len(votes), patients)


def fleiss_kappa(counts: Any, patients: Array | None = None) -> Statistic:
    """In Gwet's form, which is Fleiss's own where no vote is missing."""
    return _multi_reader(counts, patients, None, gwet=False)


def gwet_ac(counts: Any, patients: Array | None = None, apart: Array | None = None) -> Statistic:
    """AC1 or, given the `distances` between answers, AC2."""
    return _multi_reader(counts, patients, apart, gwet=True)


def fleiss_z(counts: Any) -> float | None:
    """Kappa over its standard error under pure chance. None unless all cases have equally many votes."""
    counts, votes, _ = _cases_with_votes(1, counts, None)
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
    counts, votes, patients = _cases_with_votes(2, counts, patients)
    if not len(votes):
        return undefined(NO_OVERLAP)
    totals = counts.sum(axis=0)
    total = votes.sum()
    if np.count_nonzero(totals) < 2:
        return undefined(ONE_ANSWER, len(votes))
    ranks = totals.cumsum() - totals / 2
    places = np.arange(len(totals)) if values is None else values
    if level == "ordinal":
        places = ranks
    apart = distances(places, 0 if level == "nominal" else 2)
    differing = _disagreement(counts, votes, apart) * votes
    vote_pairs = total * (total - 1)
    observed = differing.sum() / total
    expected = totals @ apart @ totals / vote_pairs
    ratio = observed / expected

    # How a case moves the two disagreements, directly and through each of its votes.
    vote_influence = -2 * ratio * (apart @ totals) / vote_pairs
    if level == "ordinal":  # a vote also moves the ranks
        coincidences = (counts.T @ (scipy.sparse.diags_array(1 / (votes - 1)) @ counts)).toarray() / total
        excess = coincidences - ratio * np.outer(totals, totals) / vote_pairs
        by_rank = 4 * (excess * np.subtract.outer(ranks, ranks)).sum(axis=1) / np.ptp(ranks) ** 2
        vote_influence += by_rank[::-1].cumsum()[::-1] - by_rank / 2
    parts = (differing + observed * votes) / total + counts @ vote_influence
    return _coefficient(observed, expected, parts / expected, patients)


def cohen_kappa(first: Array, second: Array, apart: Array, patients: Array | None = None) -> Statistic:
    """For two readers' answers on the same cases, as codes into `distances`."""
    n = len(first)
    if not n:
        return undefined("the two classified no case in common")
    first_shares = np.bincount(first, minlength=len(apart)) / n
    second_shares = np.bincount(second, minlength=len(apart)) / n
    from_first = apart @ second_shares
    from_second = first_shares @ apart
    expected = float(first_shares @ from_first)
    if expected < TINY:
        return undefined("the two gave one and the same answer throughout", n)
    differing = apart[first, second]
    observed = differing.mean()
    parts = (differing - observed / expected * (from_first[first] + from_second[second])) / (n * expected)
    return _coefficient(observed, expected, parts, patients, large_sample=True)


def _multi_reader(counts: Any, patients: Array | None, apart: Array | None, *, gwet: bool) -> Statistic:
    """Fleiss' kappa or Gwet's AC, which differ only in the agreement that they expect by chance."""
    counts, votes, patients = _cases_with_votes(1, counts, patients)
    n, answer_count = counts.shape
    paired = votes > 1
    if not paired.any():
        return undefined(NO_OVERLAP)
    apart = _nominal_distances(counts) if apart is None else apart
    case_shares = scipy.sparse.diags_array(1 / votes) @ counts
    shares = case_shares.sum(axis=0) / n
    if np.count_nonzero(shares) < 2:
        return undefined(ONE_ANSWER, n)
    chance_weights = shares
    if gwet:
        chance_weights = (1 - apart).sum() / (answer_count * (answer_count - 1)) * (1 - shares)
    by_chance = case_shares @ chance_weights
    expected = 1 - by_chance.mean()
    differing = _disagreement(counts, votes, apart)
    observed = differing[paired].mean()
    case_kappa = paired * (1 - differing / expected) / paired.mean()
    parts = (case_kappa - 2 * observed / expected * (by_chance - by_chance.mean()) / expected) / n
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
    size = effective_size(observed, variance * expected**2, units)
    least, most = wilson(observed, size, critical_t(units - 1))
    estimate = float(1 - observed / expected)
    low = max(float(1 - most / expected), min(estimate, -1))
    high = float(1 - least / expected)
    return Statistic(estimate, len(parts), low, high, se=math.sqrt(variance))


def _cases_with_votes(
    least: int, counts: Any, patients: Array | None
) -> tuple["scipy.sparse.csr_array", Array, Array | None]:
    """The counts, numbers of votes and patients of the cases that have at `least` so many votes."""
    counts = scipy.sparse.csr_array(counts, dtype=float)
    votes = counts.sum(axis=1)
    kept = np.flatnonzero(votes >= least)
    return counts[kept], votes[kept], None if patients is None else patients[kept]


def _nominal_distances(counts: "scipy.sparse.csr_array") -> Array:
    return 1 - np.eye(counts.shape[1])


def _disagreement(counts: "scipy.sparse.csr_array", votes: Array, apart: Array) -> Array:
    """For each case, the mean distance between two of its votes."""
    sums = np.concatenate([((block @ apart) * block).sum(axis=1) for _, block in dense_blocks(counts)])
    return sums / np.maximum(votes * (votes - 1), 1)
