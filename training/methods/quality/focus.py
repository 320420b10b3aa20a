"""Measures of focus on one window of a slide, in grey."""

from dataclasses import dataclass

import cv2
import numpy as np

from training.methods.arrays import Arrays, Plane, Values

OCTAVES = 4
EDGE_QUANTILE = 0.9999
LEAST_SLOPE = 0.3  # grey levels for each pixel; flatter ground has nothing that could be blurred
DETAIL_FLOOR = 0.1  # grey levels
FLAT_DETAIL = 0.25  # grey levels; below it lie clipped glass and JPEG blocks of one colour
UNCLIPPED = (5, 250)
BIN_WIDTH = 0.05  # in the logarithm
BINS = 160
BINS_ABOVE_MEDIAN = 40


@dataclass(frozen=True)
class LocalFocus:
    """Two histograms of area over a measure that blur lowers.

    `textured` has all that is not flat, and `watched` the places where a low value would be a flaw.
    """

    textured: Values
    watched: Values

    @property
    def median(self) -> int:
        return self._quantile(0.5)

    @property
    def spread(self) -> int:
        """In bins, from the median to the upper quartile. A camera with little noise gives a wide one."""
        return self._quantile(0.75) - self.median

    def blurred_areas(self) -> Values:
        """For each bin downwards from well above the slide's median, the watched area at or below it."""
        bins = self.median + BINS_ABOVE_MEDIAN - np.arange(BINS)
        areas = np.cumsum(self.watched)[bins.clip(0, BINS - 1)]
        return np.where(bins >= 0, areas, 0)

    def _quantile(self, share: float) -> int:
        cumulative = np.cumsum(self.textured)
        return int(np.searchsorted(cumulative, share * cumulative[-1]))


def shrink(picture: Plane, factor: int) -> Plane:
    """Shrink by averaging whole blocks, as any other resampling would smooth some places more than others."""
    height = picture.shape[0] // factor
    width = picture.shape[1] // factor
    return cv2.resize(picture[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def local_focus(grey: Plane) -> Arrays:
    """The areas of a `LocalFocus` for each of three flaws: a smudge, a smudge with noise, and a blank patch."""
    half_size = shrink(grey, 2)
    detail = _blur(_contrast(half_size), 1.5)
    noise = _blur(shrink(_contrast(grey), 2), 3)
    structure = _blur(_contrast(_blur(half_size, 0.7)), 3)
    detail_bins = np.log1p(detail / DETAIL_FLOOR) / BIN_WIDTH
    structure_bins = BINS / 2 + np.log((structure + DETAIL_FLOOR) / (noise + DETAIL_FLOOR)) / BIN_WIDTH
    textured = detail >= FLAT_DETAIL
    sloped = _is_sloped(half_size)
    unclipped = (half_size > UNCLIPPED[0]) & (half_size < UNCLIPPED[1])
    areas = []
    for bins, watched in ((detail_bins, sloped), (structure_bins, sloped), (detail_bins, unclipped)):
        areas.append([_area_histogram(bins[textured]), _area_histogram(bins[watched])])
    return {"focus_areas": np.array(areas)}


def overall_focus(grey: Plane, zoom: float) -> Arrays:
    """Detail by octave, and the strongest edge. Anything finer than the working size tells only of the camera."""
    octaves = [cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)]
    while len(octaves) < OCTAVES:
        octaves.append(shrink(octaves[-1], 2))
    weights = _is_sloped(octaves[1]).astype(np.float32)
    details = [cv2.resize(_contrast(octave), weights.shape[::-1]) for octave in octaves]
    edge_contrast = np.quantile(_contrast(_blur(octaves[0], 1)), EDGE_QUANTILE)
    return {
        "octave_detail": np.array([(detail * weights).sum(dtype=float) for detail in details]),
        "edge_contrast": np.array(edge_contrast, float),
    }


def _blur(plane: Plane, sigma: float) -> Plane:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def _contrast(plane: Plane) -> Plane:
    return np.abs(cv2.Laplacian(plane, -1))


def _is_sloped(half_size: Plane) -> Values:
    smooth = _blur(half_size, 1.5)
    gradient = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
    # Sobel's kernel has a gain of 8, and a step at half size is two pixels.
    return _blur(gradient, 2) / 16 >= LEAST_SLOPE


def _area_histogram(bins: Values) -> Values:
    """The area in each bin, in full-size pixels, of values that were measured at half size."""
    return 4.0 * np.bincount(bins.clip(0, BINS - 1).astype(np.uint8), minlength=BINS)
