"""Tells tissue from glass. When in doubt it says tissue: that costs time, while the opposite hides findings."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import RGB, SlideReader

OVERVIEW_PX = 4096
FINEST_SCALE = 4
GLASS_MIN_LEVEL = 140
GLASS_MAX_CHROMA = 20
# PAS and eosin absorb green, so even the palest keratin is pinker than any glass.
GLASS_MAX_PINK = 5
GLASS_MIN_SHARE = 0.01
TISSUE_CONTRAST = 7
MARGIN = 8  # pixels of the overview; a hypha may stick out of the tissue


@dataclass(frozen=True)
class Tissue:
    mask: NDArray[np.bool_]
    window: Window
    area_level0: float

    def within(self, window: Window, margin: int = 0) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = (edge / self.window.scale for edge in window.bounds)
        rows = slice(max(0, math.floor(y0) - margin), math.ceil(y1) + margin)
        return self.mask[rows, max(0, math.floor(x0) - margin) : math.ceil(x1) + margin]

    def touches(self, window: Window) -> bool:
        return bool(self.within(window, margin=1).any())

    def part_of(self, window: Window) -> tuple[int, int, int, int]:
        """Left, top, width and height, in the window's pixels, of a box around all the tissue that it touches."""
        near, size = self.within(window, margin=1), self.window.scale
        spans = []
        for axis, start, length in ((0, window.x, window.width), (1, window.y, window.height)):
            filled = np.flatnonzero(near.any(axis=axis)) + max(0, math.floor(start / size) - 1)
            low, high = ((edge * size - start) / window.scale for edge in (filled[0] - MARGIN, filled[-1] + 1 + MARGIN))
            spans.append((max(0, math.floor(low)), min(length, math.ceil(high))))
        (left, right), (top, bottom) = spans
        return left, top, right - left, bottom - top


def detect_tissue(reader: SlideReader) -> Tissue:
    scale = max(FINEST_SCALE, 2 ** math.ceil(math.log2(max(reader.width, reader.height) / OVERVIEW_PX)))
    window = Window.covering(reader.width, reader.height, scale)
    mask = tissue_mask(reader.read(window, background="#000000"))
    return Tissue(mask, window, float(mask.mean()) * reader.width * reader.height)


def tissue_mask(overview: RGB) -> NDArray[np.bool_]:
    """Pure black is taken as never scanned. A field with no glass in it is tissue all over."""
    unscanned = cv2.dilate((overview.max(axis=2) == 0).astype(np.uint8), np.ones((5, 5), np.uint8)).astype(bool)
    smooth = cv2.GaussianBlur(overview, (3, 3), 0).astype(np.int16)
    darkest, brightest = smooth.min(axis=2), smooth.max(axis=2)
    pink = np.minimum(smooth[..., 0], smooth[..., 2]) - smooth[..., 1]
    glassy = (darkest >= GLASS_MIN_LEVEL) & (brightest - darkest <= GLASS_MAX_CHROMA) & (pink <= GLASS_MAX_PINK)
    if glassy.sum() <= GLASS_MIN_SHARE * (~unscanned).sum():
        return ~unscanned
    # The bright end, not the commonest value: unstained keratin may well outnumber the glass around it.
    glass = np.percentile(smooth[glassy], 90, axis=0).astype(np.int16)
    return ((glass - smooth).max(axis=2) > TISSUE_CONTRAST) & ~unscanned
