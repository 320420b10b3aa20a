"""The time that screening saves: the share of samples called negative, which nobody then has to look at."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coverslip.stats.intervals import Array, Statistic, clopper_pearson, combine_independent
from coverslip.stats.readers import Reads

USUAL_PREVALENCE = 0.1
SENSITIVITIES = (0.98, 0.99, 0.995)
ONE_SIDED = 0.05


def saved_time(sensitivity: Any, specificity: Any, prevalence: float = USUAL_PREVALENCE) -> Any:
    return (1 - prevalence) * specificity + prevalence * (1 - sensitivity)


def saved_time_statistic(sensitivity: Statistic, specificity: Statistic, prevalence: float) -> Statistic:
    """The saved time with its interval."""
    return combine_independent(partial(saved_time, prevalence=prevalence), sensitivity, specificity)


def positives_needed(sensitivity: float) -> int:
    """How many independent positives, none of them missed, give a sensitivity as its 95% lower bound."""
    return math.ceil(math.log(ONE_SIDED) / math.log(sensitivity))


def vouched_sensitivity(found: int, positives: int) -> float:
    """The exact one-sided 95% lower bound of the sensitivity."""
    return clopper_pearson(found, positives, ONE_SIDED)[0]


def threshold_at_sensitivity(positives: Array, sensitivity: float) -> float:
    """The highest threshold that this share of the positives' scores reach. Without any, everything is called."""
    if not len(positives):
        return -math.inf
    to_find = math.ceil(sensitivity * len(positives) - 1e-9)
    return float(np.sort(positives)[-to_find])


def leave_group_out_thresholds(scores: Array, positive: Array, groups: Array, sensitivity: float) -> Array:
    """For each score, the threshold that the positives outside its group give. Groups are numbered from 0."""
    positives = scores[positive]
    positive_groups = groups[positive]
    thresholds = np.full(groups.max() + 1, threshold_at_sensitivity(positives, sensitivity))
    for group in np.unique(positive_groups):
        thresholds[group] = threshold_at_sensitivity(positives[positive_groups != group], sensitivity)
    return thresholds[groups]


def supported_threshold(positives: Array, sensitivity: float) -> float | None:
    """The highest threshold at which the 95% lower bound reaches the sensitivity, for independent positives' scores."""
    count = len(positives)
    threshold = None
    for missed, score in enumerate(np.sort(positives)):
        if vouched_sensitivity(count - missed, count) < sensitivity:
            break
        threshold = float(score)
    return threshold


@dataclass(frozen=True)
class BestThreshold:
    """The threshold that saves most at a sensitivity. It is picked on the same cases, which flatters the model."""

    sensitivity: float
    threshold: float
    saved_time: Statistic
    bound: float
    """What a model without false positives would save."""
    positives_needed: int


def best_thresholds(scores: Array, positive: Array, reads: Reads, prevalence: float) -> list[BestThreshold]:
    thresholds = []
    for wanted in SENSITIVITIES:
        threshold = threshold_at_sensitivity(scores[positive], wanted)
        right = (scores >= threshold) == positive
        sensitivity = reads[positive].rate(right[positive], otherwise="")
        specificity = reads[~positive].rate(right[~positive], otherwise="")
        best = BestThreshold(
            sensitivity=wanted,
            threshold=threshold,
            saved_time=saved_time_statistic(sensitivity, specificity, prevalence),
            bound=saved_time(wanted, 1, prevalence),
            positives_needed=positives_needed(wanted),
        )
        thresholds.append(best)
    return thresholds
