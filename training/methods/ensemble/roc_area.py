"""The area under the ROC curve as a sum over cases, so that the gate and the intervals can resample them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.estimates import Estimate, never_certain, over_cases
from training.methods.cases import case_numbers

UNDEFINED = "the held-out images all have the same label"
Counts = dict[str, list[float]]


def area_counts(scores: NDArray[np.float64], positive: NDArray[np.bool_], cases: Sequence[str]) -> Counts:
    """Both are (image, question). For each question, a case has DeLong's placements of its positive images and their
    number, the same of its negative ones, and the area itself."""
    names = list(dict.fromkeys(cases))
    case = case_numbers(cases)
    columns = []
    for own, truth in zip(scores.T, positive.T, strict=True):
        if truth.any() and not truth.all():
            placed = roc.placements(own, truth)
            sums = [np.bincount(case, values * side) for side in (truth, ~truth) for values in (placed, 1.0)]
            columns += [*sums, np.full(len(names), placed[truth].mean())]
    return dict(zip(names, np.array(columns).T.reshape(len(names), -1).tolist(), strict=True))


def mean_area(counts: NDArray[np.float64]) -> float | None:
    """Exact for all cases together, and to first order for any others. For one case, how well it is placed."""
    if not counts.size:
        return None
    found, positives, cleared, negatives, _ = counts.sum(axis=0).reshape(-1, 5).T
    area = counts[0, 4::5]
    shifts = ((placed - area * n) / np.maximum(n, 1) for placed, n in ((found, positives), (cleared, negatives)))
    return float((area + sum(shifts)).clip(0, 1).mean())


def area_estimate(counts: Counts) -> Estimate:
    """Where separation is perfect, the cases of the rarer side limit what that proves."""
    table = np.array(list(counts.values())).reshape(len(counts), -1, 5)
    rarer = (table[..., [1, 3]] > 0).sum(axis=0).min(initial=len(counts))
    return never_certain(over_cases(counts, mean_area, undefined=UNDEFINED), rarer)
