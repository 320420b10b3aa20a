"""Merges the planes of a focal stack into one picture that is sharp everywhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.backends.channel_backend import ValuePyramid
from coverslip.imaging.conversion.pyramid_writer import TILE_PX, finite_floats, to_dtype
from coverslip.imaging.conversion.source_image import Band

To8Bits = Callable[[Band], NDArray[np.uint8]]
SHARPNESS_PX = 15  # the side of the square over which sharpness is measured
MARGIN_PX = SHARPNESS_PX // 2 + 3  # as far as the filters reach
BLOCK_PX = 2048


def in_focus_bands(planes: Sequence[ValuePyramid], to_8_bits: To8Bits = np.asarray) -> Iterator[Band]:
    """Sharpness is judged on 8 bits, while the picture keeps the planes' own type of value."""
    first = planes[0]
    width = first.levels[0].width
    height = first.levels[0].height
    # A band has about the pixels of one block, but at least two rows of tiles.
    tile_rows = max(2, BLOCK_PX**2 // width // TILE_PX)
    band_height = TILE_PX * min(tile_rows, BLOCK_PX // TILE_PX)
    for top in range(0, height, band_height):
        band = np.empty((min(band_height, height - top), width, first.samples), first.dtype)
        for left in range(0, width, BLOCK_PX):
            band[:, left : left + BLOCK_PX] = _in_focus_block(planes, left, top, band_height, to_8_bits)
        yield band


def _in_focus_block(planes: Sequence[ValuePyramid], left: int, top: int, height: int, to_8_bits: To8Bits) -> Band:
    """A box of the all-in-focus image, cut off at its edge. It is computed with a margin, so that no seams show."""
    whole = planes[0].levels[0]
    x0 = max(0, left - MARGIN_PX)
    y0 = max(0, top - MARGIN_PX)
    x1 = min(whole.width, left + BLOCK_PX + MARGIN_PX)
    y1 = min(whole.height, top + height + MARGIN_PX)
    block = all_in_focus((plane.read(0, x0, y0, x1 - x0, y1 - y0) for plane in planes), to_8_bits)
    return block[top - y0 : top - y0 + height, left - x0 : left - x0 + BLOCK_PX]


def all_in_focus(planes: Iterable[Band], to_8_bits: To8Bits = np.asarray) -> Band:
    """At each pixel, a mean of the planes in which the locally sharpest far outweighs the rest."""
    weighted_sum: Band | None = None
    weight_sum: Band | None = None
    for plane in planes:
        weight = _sharpness_weight(to_8_bits(plane))
        if plane.dtype != np.uint8:
            weight = weight.astype(np.float64)  # its product with larger values would overflow
        if weighted_sum is None or weight_sum is None:
            weighted_sum = np.zeros_like(weight)
            weight_sum = np.zeros_like(weight)
        weight_sum += weight
        weight *= finite_floats(plane) if plane.dtype.kind == "f" else plane
        weighted_sum += weight
    if weighted_sum is None or weight_sum is None:
        raise ValueError("A stack has at least one plane.")
    return to_dtype(weighted_sum / weight_sum, plane.dtype)


def _sharpness_weight(plane: NDArray[np.uint8]) -> Band:
    """The local energy of the Laplacian, to the fourth power, in the plane's own shape."""
    is_rgb = plane.shape[2:] == (3,)
    grey = cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY) if is_rgb else plane
    edges = cv2.Laplacian(grey, cv2.CV_32F, ksize=3)
    weight = cv2.sqrBoxFilter(edges, cv2.CV_32F, (SHARPNESS_PX, SHARPNESS_PX))
    weight += 1  # blank glass is the plain mean
    np.square(weight, out=weight)
    np.square(weight, out=weight)
    return cv2.merge([weight, weight, weight]) if is_rgb else weight.reshape(plane.shape)
