"""Measures how bright a channel is while its rows stream by.

It looks at small blocks, not at single pixels. A percentile of the pixels would take a few thin hyphae on a large dark
field for noise, and their maximum would be a hot pixel or a speck of dust.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.channels import Brightness
from coverslip.imaging.conversion.pyramid_writer import finite_floats, regroup_rows
from coverslip.imaging.conversion.source_image import Band

BLOCK_PX = 16
MAX_BLOCKS = 2**18  # a larger image is sampled in evenly spaced strips
SPECK_BLOCKS = 9
CLIPPED_SHARE = 0.025  # of the blocks that show something
# The range of a block of pure noise is about three times its `noise`.
STRUCTURE_OVER_NOISE = 8
EMPTY_WINDOW_OVER_NOISE = 50
BRIGHT_GROUND_HEADROOM = 1.04
NARROWEST_INTEGER_WINDOW = 16

Values = NDArray[np.float64]


class BrightnessMeter:
    def __init__(self, width: int, height: int, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._is_integer = dtype.kind != "f"
        self._stride = math.ceil(width * height / BLOCK_PX**2 / MAX_BLOCKS)
        self._strips: list[Values] = []

    def watch(self, bands: Iterable[Band]) -> Iterator[Band]:
        """The same rows, which are measured on their way."""
        for index, strip in enumerate(regroup_rows(bands, BLOCK_PX)):
            if index % self._stride == 0:
                self._strips.append(_measure_blocks(strip))
            yield strip

    def result(self) -> Brightness:
        lows, means, highs, noise = np.concatenate(self._strips, axis=1)
        if self._is_integer:
            noise = np.maximum(noise, 0.5)
        speck_blocks = min(SPECK_BLOCKS, len(means) // 20)
        darkest = float(np.sort(lows)[speck_blocks])
        has_structure = (highs - lows > STRUCTURE_OVER_NOISE * noise) & ~self._is_saturated_speck(highs)
        peaks = np.sort(highs[has_structure])[::-1]
        if len(peaks) <= speck_blocks:
            return self._empty(darkest, means, float(np.median(noise)))

        peak = float(peaks[max(speck_blocks, int(CLIPPED_SHARE * len(peaks)))])
        ground = float(np.median(means))
        if ground - darkest > (peak - ground) / 2:
            return self._bright_ground(darkest, float(peaks[speck_blocks]))
        low = min(float(np.quantile(means, 0.05)), float(np.quantile(lows, 0.5)))
        return Brightness(darkest, *self._window(low, peak - low))

    def _is_saturated_speck(self, highs: Values) -> NDArray[np.bool_]:
        """The blocks that reach the ceiling of a camera of 10 bits or more, if they are few."""
        brightest = highs.max()
        is_ceiling = self._is_integer and brightest >= 1023 and math.log2(brightest + 1).is_integer()
        at_ceiling = highs == brightest
        return np.asarray(at_ceiling & (is_ceiling and at_ceiling.mean() < 0.05))

    def _empty(self, darkest: float, means: Values, noise: float) -> Brightness:
        """A window so wide that noise and uneven light stay dark."""
        if self._dtype == np.uint8:
            return Brightness(darkest, 0, 255, is_empty=True)
        low, high = np.quantile(means, [0.05, 0.95]).tolist()
        least_width = 255 if self._is_integer else abs(low)
        width = max(EMPTY_WINDOW_OVER_NOISE * noise, 8 * (high - low), least_width)
        return Brightness(darkest, *self._window(low, width), is_empty=True)

    def _bright_ground(self, darkest: float, peak: float) -> Brightness:
        """In transmitted light, black stays at zero, so that stains keep their density. Only an offset is taken off."""
        if self._dtype == np.uint8:
            return Brightness(darkest, 0, 255, has_bright_ground=True)
        low = min(darkest, max(0, darkest - 8 * (peak - darkest)))
        return Brightness(darkest, *self._window(low, BRIGHT_GROUND_HEADROOM * (peak - low)), has_bright_ground=True)

    def _window(self, low: float, width: float) -> tuple[float, float]:
        if not self._is_integer:
            return low, low + (width if low + width > low else max(1, abs(low)))
        low = round(low)
        return low, max(low + NARROWEST_INTEGER_WINDOW, min(round(low + width), np.iinfo(self._dtype).max))


def _measure_blocks(strip: Band) -> Values:
    """The minimum, mean, maximum and noise of each block in a row of them: (4, blocks)."""
    rows, width, samples = strip.shape
    values = np.pad(finite_floats(strip), ((0, 0), (0, -width % BLOCK_PX), (0, 0)), "symmetric")
    # Mirrored, since a repeated edge would let a hot pixel in a corner outvote its neighbours.
    mirrored = cv2.copyMakeBorder(values, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    smooth = cv2.medianBlur(mirrored, 3)[1:-1, 1:-1].reshape(values.shape)
    by_block = (-1, BLOCK_PX * samples)
    lows = smooth.min(axis=0).reshape(by_block).min(axis=1)
    means = smooth.mean(axis=0, dtype=np.float64).reshape(by_block).mean(axis=1)
    highs = smooth.max(axis=0).reshape(by_block).max(axis=1)
    noise = np.abs(values - smooth).sum(axis=0, dtype=np.float64).reshape(by_block).mean(axis=1) / rows
    return np.stack([lows, means, highs, noise])
