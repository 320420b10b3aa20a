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
    true_positives = np.bincount(place, positive)[::-1].cumsum()
    false_positives = np.bincount(place, ~positive)[::-1].cumsum()
    sensitivity = true_positives / true_positives[-1]
    specificity = 1 - false_positives / false_positives[-1]
    return thresholds[::-1], sensitivity, specificity


def lacks(positive: Array, patients: Array | None = None) -> str:
    """Why an area has no variance on these cases, or nothing if it has."""
    for name, side in (("positive", positive), ("negative", ~positive)):
        if not side.any():
            return f"there are no {name} cases"
        if _count_units(side, patients) < 2:
            return f"there is only one {name} case or patient"
    return ""


def _count_units(cases: Array, patients: Array | None) -> int:
    """How many independent units, cases or else patients, a mask of cases holds."""
    return int(cases.sum()) if patients is None else len(np.unique(patients[cases]))


def auc(scores: Array, positive: Array, patients: Array | None = None) -> Statistic:
    """The area under the curve, with DeLong's interval or, where patients repeat, the jackknife's over patients."""
    if because := lacks(positive, patients):
        return undefined(because, len(scores))
    area, shift = shifts(scores, positive, patients, "delong" if patients is None else "jackknife")
    se = math.sqrt((len(shift) - 1) * shift.var())
    low = max(area - Z * se, 0)
    high = min(area + Z * se, 1)
    if se < TINY:  # perfect separation shows no variance; the smaller class still limits what it proves
        smaller_class = min(_count_units(positive, patients), _count_units(~positive, patients))
        low, high = wilson(area, smaller_class)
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
    figures = []
    shift_readers = []
    shift_units = []
    all_shifts = []
    for reader, scores in enumerate(ratings):
        rated = ~np.isnan(scores)
        if minus is not None:
            rated &= ~np.isnan(minus[reader])
        rated_patients = None if patients is None else patients[rated]
        area, shift = shifts(scores[rated], positive[rated], rated_patients, covariance)
        if minus is not None:
            other_area, other_shift = shifts(minus[reader][rated], positive[rated], rated_patients, covariance)
            area -= other_area
            shift -= other_shift
        figures.append(area)
        shift_readers.append(np.full(len(shift), reader))
        shift_units.append(np.unique(units[rated]))
        all_shifts.append(shift)
    unit_codes = dense_codes(np.concatenate(shift_units))
    return jackknifed(np.array(figures), np.concatenate(shift_readers), unit_codes, np.concatenate(all_shifts))


def shifts(scores: Array, positive: Array, patients: Array | None, covariance: Covariance) -> tuple[float, Array]:
    """The area, and how it shifts without each case or patient. For DeLong, scaled to give his variance instead."""
    wins = _wins(scores, positive)
    positives = int(positive.sum())
    negatives = int((~positive).sum())
    total = wins[positive].sum()
    area = float(total / (positives * negatives))
    if covariance == "delong":
        own_class = np.where(positive, positives, negatives)
        other_class = np.where(positive, negatives, positives)
        return area, (area - wins / other_class) / np.sqrt(own_class * (own_class - 1) * (1 - 1 / len(scores)))
    unit = np.arange(len(scores)) if patients is None else dense_codes(patients)
    lost_positives = np.bincount(unit, positive)
    lost_negatives = np.bincount(unit, ~positive)
    lost_wins = np.bincount(unit, wins)
    if patients is not None:  # pairs inside a patient were counted from both ends
        ranks = np.unique(scores, return_inverse=True)[1]
        negatives_of_earlier_units = lost_negatives.cumsum() - lost_negatives
        inside = _wins(unit * len(scores) + ranks, positive) - negatives_of_earlier_units[unit]
        lost_wins -= np.bincount(unit, inside * positive)
    remaining_pairs = (positives - lost_positives) * (negatives - lost_negatives)
    return area, (total - lost_wins) / remaining_pairs - area


def placements(scores: Array, positive: Array) -> Array:
    """For each case, the share of the other class that it is ranked rightly against. Their mean is the area."""
    return _wins(scores, positive) / np.where(positive, (~positive).sum(), positive.sum())


def _wins(scores: Array, positive: Array) -> Array:
    """For each case, in how many pairs with a case of the other class the positive one scores higher."""
    place = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(place, positive)
    negatives = np.bincount(place, ~positive)
    negatives_below = negatives.cumsum() - negatives / 2
    positives_above = positives.sum() - positives.cumsum() + positives / 2
    return np.where(positive, negatives_below[place], positives_above[place])
