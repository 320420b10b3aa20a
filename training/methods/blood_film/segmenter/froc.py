"""Free-response ROC as the paper defines it: the share of objects found, against false objects per image."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Mask

HIT_DICE = 0.2
MAX_FALSE_PER_IMAGE = 1.5


@dataclass(frozen=True)
class Matching:
    """The number of true objects found, and the missed and the false objects as rows of area, x and y."""

    found: int
    missed: NDArray[np.float64]
    false: NDArray[np.float64]


class TrueObjects:
    """The outlined objects of a field. `known` is the mask of its annotated pixels."""

    def __init__(self, truth: Mask, known: Mask) -> None:
        self._known = known
        self._labels, self._rows = _connected_objects(truth)
        self.areas = self._rows[:, 0]

    def match(self, predicted: Mask) -> Matching:
        """A predicted object that hits no true one is false, unless most of it lies on unannotated pixels."""
        labels, rows = _connected_objects(predicted)
        areas = rows[:, 0]
        overlap = (labels > 0) & (self._labels > 0)
        label_count = len(self._rows) + 1
        pair_codes = labels[overlap].astype(np.int64) * label_count + self._labels[overlap]
        pairs, shared_pixels = np.unique(pair_codes, return_counts=True)
        predicted_index = pairs // label_count - 1
        true_index = pairs % label_count - 1
        is_hit = 2 * shared_pixels >= HIT_DICE * (areas[predicted_index] + self.areas[true_index])
        known_pixels = np.bincount(labels[predicted & self._known], minlength=len(rows) + 1)[1:]
        is_false = 2 * known_pixels > areas
        is_false[predicted_index[is_hit]] = False
        found = true_index[is_hit]
        return Matching(len(set(found)), np.delete(self._rows, found, axis=0), rows[is_false])


def _connected_objects(mask: Mask) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The label image, and a row of area, x and y for each object."""
    _, labels, stats, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray(labels, np.int32), np.column_stack([stats[1:, cv2.CC_STAT_AREA], centres[1:]])


def chance_of_a_hit(largest_area: float, image_area: float) -> float:
    """The probability that a random guess lands within twice the largest parasite's radius."""
    return min(4 * largest_area / image_area, 1 - 1e-9)


def guessing_curve(false_per_image: NDArray[np.float64], chance: float) -> NDArray[np.float64]:
    """The share of objects that random guesses find at each rate of false objects."""
    return 1 - np.exp(-false_per_image * chance / (1 - chance))


def monotone_curve(points: Sequence[Sequence[float]]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From (false per image, share found) at each threshold: the sorted rates from 0, and the best share at each."""
    rates, shares = np.array(sorted([(0, 0), *map(tuple, points)]), float).T
    return rates, np.maximum.accumulate(shares)


def area_above_guessing(points: Sequence[Sequence[float]], chance: float) -> float:
    """The area between the curve and that of guessing, up to the paper's limit. The curve ends level."""
    rates, shares = monotone_curve(points)
    inside = rates < MAX_FALSE_PER_IMAGE
    share_at_limit = np.interp(MAX_FALSE_PER_IMAGE, rates, shares)
    area = np.trapezoid(np.append(shares[inside], share_at_limit), np.append(rates[inside], MAX_FALSE_PER_IMAGE))
    odds = chance / (1 - chance)
    guessing_area = MAX_FALSE_PER_IMAGE + np.expm1(-MAX_FALSE_PER_IMAGE * odds) / odds if odds else 0.0
    return float(area - guessing_area)
