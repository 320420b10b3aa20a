"""The fields by which a whole slide is judged: an even sample of its tissue."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.tissue import Tissue
from training.methods.data import SlideImage
from training.methods.ensemble.recipes import Recipe

LEAST_TISSUE = 0.9  # of what the fullest field has; glass in a field weakens its scores
FEWEST_WANTED = 4  # of a narrow biopsy, even if they are only half as full
HOLE_SHARE = 0.5  # of a field's side; a smaller hole, such as a gland or a fat cell, belongs to the tissue
GOLDEN_RATIO = (1 + 5**0.5) / 2


def sample_fields(image: SlideImage, recipe: Recipe) -> tuple[Window, ...]:
    """Fields at the working scale that are full of tissue, or as full as any is."""
    return _sample_fields(image, recipe.scale(image), recipe.field_px, recipe.field_count)


@lru_cache(64)
def _sample_fields(image: SlideImage, scale: float, side_px: int, count: int) -> tuple[Window, ...]:
    grid = image.grid(scale)
    tissue = _without_holes(image.tissue(), HOLE_SHARE * side_px * scale)
    fields = [_field_at(grid, column, row, side_px) for column, row in grid.cells(side_px)]
    shares = np.array([tissue.within(field).mean() for field in fields])
    least_for_enough = max(shares.max() / 2, np.sort(shares)[-FEWEST_WANTED:][0])
    least = min(LEAST_TISSUE * shares.max(), least_for_enough)
    candidates = np.flatnonzero(shares >= least)
    return tuple(fields[index] for index in _spread(candidates, count))


def _without_holes(tissue: Tissue, width_level0: float) -> Tissue:
    side = 1 + 2 * round(width_level0 / tissue.window.scale / 2)
    closed = cv2.morphologyEx(tissue.mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return replace(tissue, mask=closed > 0)


def _field_at(grid: Window, column: int, row: int, side_px: int) -> Window:
    """One at the edge reaches back into its neighbour, so that all have one size."""
    width = min(side_px, grid.width)
    height = min(side_px, grid.height)
    return grid.part(min(column * side_px, grid.width - width), min(row * side_px, grid.height - height), width, height)


def _spread(candidates: NDArray[np.intp], count: int) -> list[int]:
    """One from each of `count` equal runs. A fixed step could meet the same column in every row."""
    runs = np.array_split(candidates, min(count, len(candidates)))
    return [int(run[int(number * GOLDEN_RATIO % 1 * len(run))]) for number, run in enumerate(runs)]


def paint_fields(
    image: SlideImage, fields: Sequence[Window], values: NDArray[np.float64], size: tuple[int, int]
) -> NDArray[np.float32]:
    """Maps (label, y, x) of this size over the whole image, where each field shows its values (field, label)."""
    width, height = size
    maps = np.zeros((values.shape[1], height, width), np.float32)
    zoom = np.array([width / image.width, height / image.height] * 2)
    for field, row in zip(fields, values, strict=True):
        left, top, right, bottom = np.rint(zoom * field.bounds).astype(int)
        maps[:, top : max(bottom, top + 1), left : max(right, left + 1)] = row[:, None, None]
    return maps
