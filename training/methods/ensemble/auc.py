"""The area under the ROC curve as a sum over cases, so that the gate and the intervals can resample them.

For each binary task, a case has five numbers: the sum of DeLong's placements of its positive images, the number of
those images, the same two of its negative images, and the area over all cases.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.estimates import Estimate, never_certain, over_cases
from training.methods.arrays import Values
from training.methods.cases import case_numbers

UNDEFINED = "the held-out images all have the same label"
COLUMNS = 5
POSITIVES_COLUMN = 1
NEGATIVES_COLUMN = 3
AREA_COLUMN = 4
Counts = dict[str, list[float]]


def area_counts(scores: NDArray[np.float64], positive: NDArray[np.bool_], cases: Sequence[str]) -> Counts:
    """Each case's numbers, from scores and truths (image, task). A task whose images are all alike is left out."""
    distinct = list(dict.fromkeys(cases))
    case_of_image = case_numbers(cases)
    columns: list[Values] = []
    for task_scores, truth in zip(scores.T, positive.T, strict=True):
        if truth.all() or not truth.any():
            continue
        placements = roc.placements(task_scores, truth)
        for side in (truth, ~truth):
            columns.append(np.bincount(case_of_image, placements * side))
            columns.append(np.bincount(case_of_image, side.astype(float)))
        columns.append(np.full(len(distinct), placements[truth].mean()))
    rows = np.array(columns).T.reshape(len(distinct), -1)
    return dict(zip(distinct, rows.tolist(), strict=True))


def mean_area(counts: NDArray[np.float64]) -> float | None:
    """The mean area over the tasks: exact for all cases together, and to first order for any other set of cases."""
    if not counts.size:
        return None
    positive_sum, positives, negative_sum, negatives, _ = counts.sum(axis=0).reshape(-1, COLUMNS).T
    area = counts[0, AREA_COLUMN::COLUMNS]
    positive_shift = (positive_sum - area * positives) / np.maximum(positives, 1)
    negative_shift = (negative_sum - area * negatives) / np.maximum(negatives, 1)
    shift = positive_shift + negative_shift
    return float((area + shift).clip(0, 1).mean())


def area_estimate(counts: Counts) -> Estimate:
    """The area with its interval. Where separation is perfect, the cases of the rarer side limit what that proves."""
    table = np.array(list(counts.values())).reshape(len(counts), -1, COLUMNS)
    cases_on_each_side = (table[..., [POSITIVES_COLUMN, NEGATIVES_COLUMN]] > 0).sum(axis=0)
    fewest_cases = cases_on_each_side.min(initial=len(counts))
    return never_certain(over_cases(counts, mean_area, undefined=UNDEFINED), fewest_cases)
