"""Reading objects off the network's planes: where the heat peaks, and what the planes say there."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from training.methods.arrays import Mask, Plane, Values
from training.methods.cells.recipes import FIRST_TYPE, HEAT, OFFSET, SIZE, UNIT_PX, Recipe

LOWEST_HEAT = 0.04
SMOOTHING_PX = 1.0
PEAK_WINDOW = np.ones((5, 5), np.uint8)
# The centres of two objects lie at least a breadth apart. Two peaks are of one object if they point to centres within
# this share of a breadth, or within the larger share if the heat between them stays above `RIDGE` of the cooler one.
SAME_CENTRE = 0.45
SAME_ON_A_RIDGE = 0.9
RIDGE = 0.7
ALONG = np.linspace(0, 1, 9)[1:-1]
AROUND_PX = np.array([-2, 0, 2])


@dataclass(frozen=True)
class Peaks:
    """A row for each object, in the planes' pixels, whose centres lie on whole coordinates."""

    centres: Values
    heat: Values
    chances: Values
    """The probability of each type."""
    sizes: Values

    @property
    def sides(self) -> Values:
        """The width and height of its box."""
        return self.sizes[:, :2]

    @property
    def breadths(self) -> Values:
        return self.sizes[:, 2]

    @property
    def types(self) -> Values:
        return self.chances.argmax(axis=1)

    def __getitem__(self, chosen: Values) -> "Peaks":
        return Peaks(self.centres[chosen], self.heat[chosen], self.chances[chosen], self.sizes[chosen])


def find_peaks(planes: Plane, recipe: Recipe) -> Peaks:
    """Each depends only on the planes close to it, so that neighbouring regions agree."""
    heat = cv2.GaussianBlur(planes[HEAT], (0, 0), SMOOTHING_PX)
    rows, columns = np.nonzero((heat >= LOWEST_HEAT) & (heat == cv2.dilate(heat, PEAK_WINDOW)))
    places = np.column_stack([columns, rows])
    centres = places + UNIT_PX * planes[OFFSET, rows, columns].T
    sums = _sums_around(planes, places)
    sizes = UNIT_PX * np.exp((sums[:, SIZE] / sums[:, [HEAT]]).clip(-3, 4))
    peaks = Peaks(centres, heat[rows, columns], _to_chances(sums), sizes)
    return peaks[~_are_repeats(peaks, places, heat, recipe)]


def type_chances(planes: Plane, places: Values) -> Values:
    """The probability of each type for objects at these places (x, y), whether or not the heat peaks there."""
    return _to_chances(_sums_around(planes, places.round().astype(int)))


def _sums_around(planes: Plane, places: Values) -> Values:
    """(place, channel)."""
    _, height, width = planes.shape
    columns = (places[:, 0, None, None] + AROUND_PX).clip(0, width - 1)
    rows = (places[:, 1, None, None] + AROUND_PX[:, None]).clip(0, height - 1)
    return planes[:, rows, columns].sum(axis=(2, 3), dtype=float).T


def _to_chances(sums: Values) -> Values:
    by_type = sums[:, FIRST_TYPE:] + 1e-30
    return by_type / by_type.sum(axis=1, keepdims=True)


def _are_repeats(peaks: Peaks, places: Values, heat: Plane, recipe: Recipe) -> Mask:
    """Which peaks belong to the object of a hotter one, as those along a rod or on a large cell do."""
    first, second = KDTree(places).query_pairs(recipe.reach_px, output_type="ndarray").T
    distances = np.linalg.norm(peaks.centres[first] - peaks.centres[second], axis=1)
    apart = distances / np.minimum(peaks.breadths[first], peaks.breadths[second])
    cooler = np.where(peaks.heat[first] < peaks.heat[second], first, second)
    between = places[first, None] + ALONG[:, None] * (places[second] - places[first])[:, None]
    columns, rows = between.round().astype(int).T
    share_ridge = heat[rows, columns].min(axis=0) >= RIDGE * peaks.heat[cooler]
    is_repeat = np.zeros(len(places), bool)
    is_repeat[cooler[apart <= np.where(share_ridge, SAME_ON_A_RIDGE, SAME_CENTRE)]] = True
    return is_repeat
