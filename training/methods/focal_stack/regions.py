"""The square regions in which a slide is processed."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.data import SlideImage
from training.methods.focal_stack.contrast import background_step

REGION_PX = 2560
MIN_WINDOW_PX = 1536
T = TypeVar("T")


def add_margin(region: Window, slide: SlideImage, largest_px: float) -> Window:
    """The region with enough of the slide around it that an object on its edge looks the same from both sides."""
    step = max(32, background_step(largest_px))
    margin = step * math.ceil(3.5 * largest_px / step)

    def widen(start_level0: float, length: int, slide_length: int) -> tuple[float, int]:
        start = round(start_level0 / region.scale)
        end = min(start + length + margin, math.floor(slide_length / region.scale))
        # A sliver at the slide's edge would have too few neighbours to be compared with.
        latest_start = (end - MIN_WINDOW_PX) // step * step
        start = max(0, min(start - margin, latest_start))
        return start * region.scale, max(1, end - start)

    x, width = widen(region.x, region.width, slide.width)
    y, height = widen(region.y, region.height, slide.height)
    return Window(x, y, width, height, region.scale)


def centred_in(geometries: Geometries, region: Window) -> Values:
    """Which geometries have their centre in the region. This gives each object to exactly one region."""
    x, y = shapely.get_coordinates(shapely.centroid(geometries)).T
    x0, y0, x1, y1 = region.bounds
    return (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)


def grid_cells(geometries: Geometries, grid: Window, size: int) -> list[tuple[int, int]]:
    """The column and row of the square that has each geometry's centre, or of the nearest square."""
    centres = shapely.get_coordinates(shapely.centroid(geometries)) / grid.scale
    cells = np.clip(centres, 0, (grid.width - 1, grid.height - 1)).astype(int) // size
    return list(map(tuple, cells.tolist()))


def sample_evenly(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` of the items, evenly spaced."""
    if len(items) <= limit:
        return list(items)
    return [items[index * len(items) // limit] for index in range(limit)]
