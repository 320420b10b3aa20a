"""Tunes the detector's threshold on regions that it was not fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.card import RangeFilter
from training.methods.focal_stack.pairing import match_findings, suppress_overlaps
from training.methods.focal_stack.regions import centred_in
from training.methods.focal_stack.samples import TrainingRegion
from training.methods.focal_stack.sizes import Sizes
from training.methods.forests import Forest
from training.methods.interface import THRESHOLD

THRESHOLDS = np.linspace(0.15, 0.7, 23)
THRESHOLD_SOFTNESS = 0.03
COUNT_ERROR_WEIGHT = 0.3


class Detections(NamedTuple):
    """The scores of a region's true and false findings, and the number of its marked targets."""

    true_scores: Values
    false_scores: Values
    target_count: int


def detect(detector: Forest, region: TrainingRegion, sizes: Sizes, range_filter: RangeFilter) -> Detections:
    _, polygons, features = region.candidates(sizes)
    targets = region.labels.target_shapes
    detector_columns = len(detector.importances)  # a detector for single planes has no features of focus
    scores = detector.probabilities(features[:, :detector_columns])[:, -1]
    likely = np.flatnonzero((scores >= THRESHOLDS[0] / 2) & range_filter.passes(features))
    kept = likely[suppress_overlaps(polygons[likely], scores[likely])]
    findings = polygons[kept]
    scores = scores[kept]
    is_hit = np.isin(np.arange(len(findings)), list(match_findings(targets, findings, scores).values()))
    is_false = region.labels.covers(findings) & ~is_hit
    in_region = centred_in(findings, region.region)
    target_count = int(centred_in(targets, region.region).sum())
    return Detections(scores[in_region & is_hit], scores[in_region & is_false], target_count)


def choose_threshold(regions: Sequence[Detections]) -> float:
    """The threshold with the best F1 and the truest counts.

    One half would not do, because a forest's votes run low where targets are few or unlike each other.
    """
    marked = np.array([region.target_count for region in regions])
    if not marked.any():
        return THRESHOLD
    hits = np.column_stack([_soft_counts(region.true_scores) for region in regions])
    false = np.column_stack([_soft_counts(region.false_scores) for region in regions])
    f1 = 2 * hits.sum(axis=1) / (hits + false + marked).sum(axis=1)
    count_errors = np.abs(hits + false - marked).sum(axis=1)
    objective = f1 - COUNT_ERROR_WEIGHT * count_errors / marked.sum()
    # Of those that are about as good, take the nearest to a half: few fields say little about the rest.
    good = THRESHOLDS[objective >= objective.max() - 0.25 / marked.sum()]
    return float(good[np.abs(good - THRESHOLD).argmin()])


def _soft_counts(scores: Values) -> Values:
    """The number of scores above each of `THRESHOLDS`, smoothed by a sigmoid."""
    above = 1 / (1 + np.exp((THRESHOLDS[:, None] - scores) / THRESHOLD_SOFTNESS))
    return above.sum(axis=1)
