"""Naming marked places and outlines by the map under them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.data import SlideImage
from training.methods.results import Guess

BACKGROUND_NAME = "background"
REGION_PX = 1024
REACH_PX = 2  # a point, a line or a speck is judged by the working pixels this close to it


class ClassMapper(Protocol):
    classes: list[str]

    def scale(self, slide: SlideImage) -> float: ...

    def planes(self, slide: SlideImage, region: Window) -> NDArray[np.float32]:
        """The maps of the background and then of the classes."""


def guess_classes(mapper: ClassMapper, slide: SlideImage, shapes: Sequence[BaseGeometry]) -> list[Guess]:
    """For each shape, the class whose map is highest under it, or the background."""
    grid = slide.grid(mapper.scale(slide))
    reach = REACH_PX * grid.scale
    areas = [shape if shape.area > reach * shape.length / 2 else shape.buffer(reach) for shape in shapes]
    sums = np.zeros((len(areas), len(mapper.classes) + 1))
    for window, indices in _windows_around(areas, grid):
        planes = mapper.planes(slide, window)
        for index in indices:
            (rows, columns), inside = rasterize(areas[index], window)
            sums[index] += planes[:, rows, columns][:, inside].sum(axis=1)
    shares = sums / sums.sum(axis=1, keepdims=True).clip(min=1e-9)
    names = [BACKGROUND_NAME, *mapper.classes]
    return [Guess(names[int(row.argmax())], dict(zip(names, row.tolist(), strict=True))) for row in shares]


def _windows_around(areas: Sequence[BaseGeometry], grid: Window) -> Iterator[tuple[Window, list[int]]]:
    """Windows that cover the areas without overlap, each with the indices of those that it touches."""
    indices_by_cell = defaultdict(list)
    for index, area in enumerate(areas):
        for cell in grid.cells(REGION_PX, area.bounds):
            if area.intersects(grid.cell(*cell, REGION_PX).box):
                indices_by_cell[cell].append(index)
    for cell, indices in indices_by_cell.items():
        window = grid.cell(*cell, REGION_PX)
        bounds = shapely.total_bounds([areas[index] for index in indices])
        corners = (bounds.reshape(2, 2) - (window.x, window.y)) / window.scale
        left, top = np.floor(corners[0]).clip(0, (window.width - 1, window.height - 1)).astype(int).tolist()
        right, bottom = (np.floor(corners[1]) + 1).clip(1, (window.width, window.height)).astype(int).tolist()
        yield window.part(left, top, right - left, bottom - top), indices
