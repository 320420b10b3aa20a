"""Scores against a yes-or-no reference: the ROC curve, its area, and tests of areas.

A higher score is more positive, and ties count half. `positive` is a boolean for each case.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from coverslip.stats.estimates import TINY, Z, wilson
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.readers import ReaderMean, Test, dense_codes, jackknifed

Covariance = Literal["jackknife", "delong"]


def curve(scores: Array, positive: Array) -> tuple[Array, Array, Array]:
    """Falling thresholds, and the sensitivity and specificity of calling scores at or above each of them positive."""
    thresholds, place = np.unique(scores, return_inverse=True)
    found, false = (np.bincount(place, side)[::-1].cumsum() for side in (positive, ~positive))
    return thresholds[::-1], found / found[-1], 1 - false / false[-1]


def lacks(positive: Array, patients: Array | None = None) -> str:
    """Why an area has no variance on these cases, or nothing if it has."""
    for name, side in (("positive", positive), ("negative", ~positive)):
        if not side.any():
            return f"there are no {name} cases"
        if (side.sum() if patients is None else len(np.unique(patients[side]))) < 2:
            return f"there is only one {name} case or patient"
    return ""


def auc(scores: Array, positive: Array, patients: Array | None = None) -> Statistic:
    """With DeLong's interval or, where patients repeat, the jackknife's over patients."""
    if because := lacks(positive, patients):
        return undefined(because, len(scores))
    area, shift = shifts(scores, positive, patients, "delong" if patients is None else "jackknife")
    se = math.sqrt((len(shift) - 1) * shift.var())
    low, high = max(area - Z * se, 0), min(area + Z * se, 1)
    if se < TINY:  # perfect separation shows no variance; the smaller class still limits what it proves
        units = np.arange(len(scores)) if patients is None else patients
        low, high = wilson(area, min(len(np.unique(units[side])) for side in (positive, ~positive)))
    return Statistic(area, len(scores), float(low), float(high), se=se)


def delong(first: Array, second: Array, positive: Array) -> Test:
    """The first area minus the second, on the same independent cases. Check `lacks` before."""
    return areas([first], positive, minus=[second], covariance="delong").test()


def areas(
    ratings: Sequence[Array],
    positive: Array,
    patients: Array | None = None,
    *,
    minus: Sequence[Array] | None = None,
    covariance: Covariance = "jackknife",
) -> ReaderMean:
    """Each reader's area, or her area `minus` another, for the Obuchowski-Rockette tests of `ReaderMean`.

    A case that a reader did not rate is NaN. Her two areas rest on the cases rated both times, which must pass `lacks`.
    """
    units = np.arange(len(positive)) if patients is None else patients
    figures, reader, unit, moved = [], [], [], []
    for index, scores in enumerate(ratings):
        sides = [scores] if minus is None else [scores, minus[index]]
        rated = np.flatnonzero(~np.isnan(sides).any(axis=0))
        own = None if patients is None else patients[rated]
        found = [shifts(side[rated], positive[rated], own, covariance) for side in sides]
        area, shift = found[0] if minus is None else (found[0][0] - found[1][0], found[0][1] - found[1][1])
        figures.append(area)
        reader.append(np.full(len(shift), index))
        unit.append(np.unique(units[rated]))
        moved.append(shift)
    codes = dense_codes(np.concatenate(unit))
    return jackknifed(np.array(figures), np.concatenate(reader), codes, np.concatenate(moved))


def shifts(scores: Array, positive: Array, patients: Array | None, covariance: Covariance) -> tuple[float, Array]:
    """The area, and how it shifts without each case or patient. For DeLong, scaled to give his variance instead."""
    wins, positives, negatives = _wins(scores, positive), int(positive.sum()), int((~positive).sum())
    total = wins[positive].sum()
    area = float(total / (positives * negatives))
    if covariance == "delong":
        own, other = np.where(positive, positives, negatives), np.where(positive, negatives, positives)
        return area, (area - wins / other) / np.sqrt(own * (own - 1) * (1 - 1 / len(scores)))
    unit = np.arange(len(scores)) if patients is None else dense_codes(patients)
    lost_positives, lost_negatives = np.bincount(unit, positive), np.bincount(unit, ~positive)
    lost = np.bincount(unit, wins)
    if patients is not None:  # pairs inside a patient were counted from both ends
        ranks = np.unique(scores, return_inverse=True)[1]
        inside = _wins(unit * len(scores) + ranks, positive) - (lost_negatives.cumsum() - lost_negatives)[unit]
        lost -= np.bincount(unit, inside * positive)
    return area, (total - lost) / ((positives - lost_positives) * (negatives - lost_negatives)) - area


def placements(scores: Array, positive: Array) -> Array:
    """For each case, the share of the other class that it is ranked rightly against. Their mean is the area."""
    return _wins(scores, positive) / np.where(positive, (~positive).sum(), positive.sum())


def _wins(scores: Array, positive: Array) -> Array:
    """For each case, in how many pairs with a case of the other class the positive one scores higher."""
    place = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(place, positive), np.bincount(place, ~positive)
    below, above = negatives.cumsum() - negatives / 2, positives.sum() - positives.cumsum() + positives / 2
    return np.where(positive, below[place], above[place])
