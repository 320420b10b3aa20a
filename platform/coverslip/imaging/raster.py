"""Converts outlines to masks and back. A pixel belongs to an outline when its centre lies inside."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path

import contourpy
import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.storage.files import atomic_write

Area = tuple[slice, slice]
# A traced mask's edge passes no closer than 0.35 px to a pixel centre, so this much never moves a pixel across it.
SIMPLIFY_PX = 0.25
PAINT_BLOCK_PX = 2048


def rasterize(geometry: BaseGeometry, window: Window) -> tuple[Area, NDArray[np.bool_]]:
    """The part of the window around a polygonal geometry, and which pixels of that part lie inside it."""
    x0, y0, x1, y1 = geometry.bounds
    left, right = _pixel_span(x0 - window.x, x1 - window.x, window.scale, window.width)
    top, bottom = _pixel_span(y0 - window.y, y1 - window.y, window.scale, window.height)
    rings = shapely.get_rings(shapely.get_parts(geometry))
    points_level0, ring_index = shapely.get_coordinates(rings, return_index=True)
    points = (points_level0 - (window.x, window.y)) / window.scale - (left + 0.5, top + 0.5)
    same_ring = ring_index[:-1] == ring_index[1:]
    inside = _fill_even_odd(points[:-1][same_ring], points[1:][same_ring], right - left, bottom - top)
    area = (slice(top, bottom), slice(left, right))
    return area, inside


def _pixel_span(low: float, high: float, scale: float, size: int) -> tuple[int, int]:
    first = min(size, max(0, math.floor(low / scale)))
    end = min(size, max(0, math.ceil(high / scale)))
    return first, end


def _fill_even_odd(
    starts: NDArray[np.float64], ends: NDArray[np.float64], width: int, height: int
) -> NDArray[np.bool_]:
    """Every edge flips inside and outside on each row that it crosses. Pixel centres lie on whole coordinates."""
    first_row = np.ceil(np.minimum(starts[:, 1], ends[:, 1])).clip(0, height).astype(int)
    end_row = np.ceil(np.maximum(starts[:, 1], ends[:, 1])).clip(0, height).astype(int)
    crossings = end_row - first_row
    first_crossing = np.cumsum(crossings) - crossings

    # From here on, there is one entry for each crossing of an edge with a row.
    edge = np.repeat(np.arange(len(starts)), crossings)
    row = first_row[edge] + np.arange(len(edge)) - first_crossing[edge]
    x0, y0 = starts[edge].T
    x1, y1 = ends[edge].T
    x = x0 + (row - y0) / (y1 - y0) * (x1 - x0)
    column = np.ceil(x).clip(0, width).astype(int)

    flips = np.zeros((height, width + 1), np.bool_)
    np.logical_xor.at(flips, (row, column), True)
    return np.logical_xor.accumulate(flips[:, :-1], axis=1)


def trace(values: NDArray[np.generic], level: float, window: Window) -> list[shapely.Polygon]:
    """Outlines, in level-0 pixels, of where the values exceed `level`. They reach right up to the window's edge."""
    xs = window.x + window.scale * np.r_[0, np.arange(window.width) + 0.5, window.width]
    ys = window.y + window.scale * np.r_[0, np.arange(window.height) + 0.5, window.height]
    padded = np.pad(values.astype(np.float64), 1, mode="edge")
    generator = contourpy.contour_generator(xs, ys, padded, fill_type=contourpy.FillType.OuterOffset)
    outlines = []
    for points, offsets in zip(*generator.filled(level, np.inf), strict=True):
        shell, *holes = np.split(np.asarray(points), np.asarray(offsets)[1:-1])
        outlines += valid_polygons(shapely.Polygon(shell, holes))
    return outlines


def simplified(outline: BaseGeometry, scale: float = 1.0) -> BaseGeometry:
    """A traced outline with fewer vertices that covers the same pixels, each `scale` level-0 pixels wide."""
    return shapely.set_precision(outline.simplify(SIMPLIFY_PX * scale), 0.01)


def valid_polygons(geometry: BaseGeometry) -> list[shapely.Polygon]:
    """The valid polygons that cover the same area. The loops of a self-crossing outline are all kept."""
    if not geometry.is_valid:
        geometry = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def write_mask(path: Path, width: int, height: int, outlines: Iterable[tuple[BaseGeometry, int]]) -> None:
    """Paint outlines with their values, in order, into an 8-bit PNG. The canvas is on disk, so any size works."""
    whole = Window(0, 0, width, height)
    with atomic_write(path) as scratch, tempfile.TemporaryDirectory(dir=path.parent) as folder:
        raw = Path(folder) / "mask.raw"
        canvas = np.memmap(raw, np.uint8, "w+", shape=(height, width))
        for geometry, value in outlines:
            for column, row in whole.cells(PAINT_BLOCK_PX, geometry.bounds):
                area, inside = rasterize(geometry, whole.cell(column, row, PAINT_BLOCK_PX))
                top = row * PAINT_BLOCK_PX
                left = column * PAINT_BLOCK_PX
                canvas[top:, left:][area][inside] = value
        del canvas
        image = pyvips.Image.rawload(str(raw), width, height, 1, access="sequential")
        image.pngsave(str(scratch), compression=3)
