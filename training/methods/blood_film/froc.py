"""Free-response ROC as the paper defines it: objects found, against false objects in each image."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from training.methods.arrays import Mask

HIT_DICE, MOST_FALSE = 0.2, 1.5


@dataclass(frozen=True)
class Matching:
    """The missed and the false objects are rows of area, x and y."""

    found: int
    missed: NDArray[np.float64]
    false: NDArray[np.float64]


class TrueObjects:
    def __init__(self, truth: Mask, known: Mask) -> None:
        self._known, (self._objects, self.rows) = known, _objects_of(truth)

    def match(self, called: Mask) -> Matching:
        """An object that hits none is false, unless most of it lies where nobody has said what there is."""
        (objects, rows), size = _objects_of(called), len(self.rows) + 1
        both = (objects > 0) & (self._objects > 0)
        pairs, shared = np.unique(objects[both].astype(np.int64) * size + self._objects[both], return_counts=True)
        ours, theirs = pairs // size - 1, pairs % size - 1
        hit = 2 * shared >= HIT_DICE * (rows[ours, 0] + self.rows[theirs, 0])
        false = 2 * np.bincount(objects[called & self._known], minlength=len(rows) + 1)[1:] > rows[:, 0]
        false[ours[hit]] = False
        return Matching(len(set(theirs[hit])), np.delete(self.rows, theirs[hit], axis=0), rows[false])


def _objects_of(mask: Mask) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    _, objects, stats, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray(objects, np.int32), np.column_stack([stats[1:, cv2.CC_STAT_AREA], centres[1:]])


def chance_of_a_hit(largest_area: float, image_area: float) -> float:
    """A guess hits within twice the largest parasite's radius."""
    return min(4 * largest_area / image_area, 1 - 1e-9)


def guessing(false_per_image: NDArray[np.float64], chance: float) -> NDArray[np.float64]:
    return 1 - np.exp(-false_per_image * chance / (1 - chance))


def curve(points: Sequence[Sequence[float]]) -> NDArray[np.float64]:
    """From (false per image, share found) at each threshold: the best found at each rate, from the origin on.

    It stays level beyond its last point, and ends at the paper's limit.
    """
    rates, shares = np.array(sorted([(0, 0), *map(tuple, points)]), float).T
    shares, inside = np.maximum.accumulate(shares), rates < MOST_FALSE
    return np.vstack([np.column_stack([rates, shares])[inside], [MOST_FALSE, np.interp(MOST_FALSE, rates, shares)]])


def area_above_guessing(points: Sequence[Sequence[float]], chance: float) -> float:
    (rates, shares), odds = curve(points).T, chance / (1 - chance)
    by_guessing = MOST_FALSE + np.expm1(-MOST_FALSE * odds) / odds if odds else 0.0
    return float(np.trapezoid(shares, rates) - by_guessing)
