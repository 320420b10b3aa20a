"""Tells tissue from glass. When in doubt it says tissue: that costs time, while the opposite hides findings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import SlideReader

OVERVIEW_PX = 4096
FINEST_SCALE = 4
GLASS_MIN_LEVEL = 140
GLASS_MAX_CHROMA = 20
# PAS and eosin absorb green, so even the palest keratin is pinker than any glass.
GLASS_MAX_PINK = 5
GLASS_MIN_SHARE = 0.01
TISSUE_CONTRAST = 7
MARGIN_PX = 8  # of the overview; a hypha may stick out of the tissue


@dataclass(frozen=True)
class Tissue:
    """A coarse mask of a slide's tissue. `window` places the mask on the slide."""

    mask: NDArray[np.bool_]
    window: Window
    area_level0: float

    def within(self, window: Window, margin: int = 0) -> NDArray[np.bool_]:
        """The part of the mask under a window, with `margin` more of its pixels on each side."""
        x0, y0, x1, y1 = (edge / self.window.scale for edge in window.bounds)
        rows = slice(max(0, math.floor(y0) - margin), math.ceil(y1) + margin)
        columns = slice(max(0, math.floor(x0) - margin), math.ceil(x1) + margin)
        return self.mask[rows, columns]

    def touches(self, window: Window) -> bool:
        return bool(self.within(window, margin=1).any())

    def part_of(self, window: Window) -> tuple[int, int, int, int]:
        """Left, top, width and height, in the window's pixels, of a box around all the tissue that it touches."""
        nearby = self.within(window, margin=1)
        left, right = self._span(nearby.any(axis=0), window.x, window.width, window.scale)
        top, bottom = self._span(nearby.any(axis=1), window.y, window.height, window.scale)
        return left, top, right - left, bottom - top

    def _span(self, has_tissue: ArrayLike, start_level0: float, length: int, scale: float) -> tuple[int, int]:
        """Where the tissue begins and ends along one axis of a window, in the window's pixels."""
        mask_scale = self.window.scale
        offset = max(0, math.floor(start_level0 / mask_scale) - 1)
        indices = np.flatnonzero(has_tissue) + offset
        low = ((indices[0] - MARGIN_PX) * mask_scale - start_level0) / scale
        high = ((indices[-1] + 1 + MARGIN_PX) * mask_scale - start_level0) / scale
        return max(0, math.floor(low)), min(length, math.ceil(high))


def detect_tissue(reader: SlideReader) -> Tissue:
    return _tissue(reader, lambda window: tissue_mask(reader.read(window, background="#000000")))


def measure_tissue(reader: SlideReader) -> Tissue:
    """As `detect_tissue`, but with the edge where it lies and not further out, so that its area is right."""

    def find(window: Window) -> NDArray[np.bool_]:
        # A pixel that reaches past the image would be dark, and take its neighbours for unscanned.
        width = max(1, int(reader.width // window.scale))
        height = max(1, int(reader.height // window.scale))
        overview = reader.read(window.part(0, 0, width, height), background="#000000")
        mask = _without_halo(tissue_mask(overview), overview)
        return np.pad(mask, ((0, window.height - height), (0, window.width - width)), mode="edge")

    return _tissue(reader, find)


def _tissue(reader: SlideReader, find: Callable[[Window], NDArray[np.bool_]]) -> Tissue:
    longer_side = max(reader.width, reader.height)
    halvings = math.ceil(math.log2(longer_side / OVERVIEW_PX))
    window = Window.covering(reader.width, reader.height, max(FINEST_SCALE, 2**halvings))
    if not all(channel.has_bright_ground for channel in reader.display):
        mask = np.ones((window.height, window.width), np.bool_)  # in fluorescence, unstained tissue is as dark as glass
    else:
        mask = find(window)
    return Tissue(mask, window, float(mask.mean()) * reader.width * reader.height)


def _without_halo(mask: NDArray[np.bool_], overview: RGB) -> NDArray[np.bool_]:
    """Smoothing has spread the tissue. At its rim, a pixel stays if its shade is nearer to tissue than to glass."""
    around = np.ones((5, 5), np.uint8)
    shade = overview.min(axis=2)
    halfway = cv2.erode(shade, around) // 2 + cv2.dilate(shade, around) // 2
    is_core = cv2.erode(mask.astype(np.uint8), around) > 0
    return is_core | (mask & (shade <= halfway))


def tissue_mask(overview: RGB) -> NDArray[np.bool_]:
    """Which pixels are tissue. Pure black counts as unscanned. A field with no glass in it is tissue all over."""
    black = (overview.max(axis=2) == 0).astype(np.uint8)
    scanned = cv2.dilate(black, np.ones((5, 5), np.uint8)) == 0
    smooth = cv2.GaussianBlur(overview, (3, 3), 0).astype(np.int16)
    darkest = smooth.min(axis=2)
    chroma = smooth.max(axis=2) - darkest
    pinkness = np.minimum(smooth[..., 0], smooth[..., 2]) - smooth[..., 1]
    is_glass = (darkest >= GLASS_MIN_LEVEL) & (chroma <= GLASS_MAX_CHROMA) & (pinkness <= GLASS_MAX_PINK)
    if is_glass.sum() <= GLASS_MIN_SHARE * scanned.sum():
        return scanned
    # The bright end, not the commonest value: unstained keratin may well outnumber the glass around it.
    glass_colour = np.percentile(smooth[is_glass], 90, axis=0).astype(np.int16)
    contrast = (glass_colour - smooth).max(axis=2)
    return (contrast > TISSUE_CONTRAST) & scanned
