"""From probability maps to objects."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize, simplified, trace, valid_polygons
from training.methods.interface import THRESHOLD, Found

MIN_FINDING_PX = 3
SEAM_PX = 0.01  # in level-0 pixels: a piece this close to an edge between regions is cut by it
FAINT_PEAK = 0.001
FAINT_REACH_PX = 32


def trace_findings(
    probabilities: NDArray[np.float32], targets: Sequence[str], window: Window, slide_box: shapely.Polygon
) -> Iterator[Found]:
    """Outlines at the threshold, each scored by its highest probability."""
    for name, plane in zip(targets, probabilities, strict=True):
        if not plane.max() > THRESHOLD:
            continue
        for outline in trace(plane, THRESHOLD, window):
            area, inside = rasterize(outline, window)
            score = float(plane[area][inside].max(initial=THRESHOLD))
            clipped = outline if slide_box.covers(outline) else outline.intersection(slide_box)
            for polygon in valid_polygons(shapely.set_precision(clipped, 0.01)):
                yield Found(name, polygon, score)


def split_at_seams(
    traced: Iterable[Found], window: Window, grid: Window, max_vertices: int
) -> tuple[list[Found], list[Found]]:
    """The findings that lie wholly in this region of the grid, simplified, and those that its edge cuts."""
    seam = window.box.boundary.difference(grid.box.boundary.buffer(SEAM_PX)).buffer(SEAM_PX)
    shapely.prepare(seam)
    whole = []
    cut = []
    for found in traced:
        if seam.intersects(found.geometry):
            cut.append(found)
        elif found.geometry.area >= MIN_FINDING_PX * window.scale**2:
            parts = within_vertex_limit(simplified(found.geometry, window.scale), max_vertices)
            whole += [Found(found.name, part, found.score) for part in parts]
    return whole, cut


def faint_spots(
    probabilities: NDArray[np.float32], targets: Sequence[str], window: Window, slide_box: shapely.Polygon, most: int
) -> Iterator[Found]:
    """The highest peaks away from any finding, each outlined at half its height."""
    called = (probabilities.max(axis=0) > THRESHOLD).astype(np.uint8)
    near_finding = cv2.dilate(called, np.ones((FAINT_REACH_PX, FAINT_REACH_PX), np.uint8)) > 0
    remaining = probabilities * ~near_finding
    for _ in range(most):
        target, y, x = map(int, np.unravel_index(remaining.argmax(), remaining.shape))
        peak = float(remaining[target, y, x])
        if peak < FAINT_PEAK:
            return
        top = max(0, y - FAINT_REACH_PX)
        left = max(0, x - FAINT_REACH_PX)
        around = remaining[:, top : y + FAINT_REACH_PX, left : x + FAINT_REACH_PX]
        outlines = trace(around[target], peak / 2, window.part(left, top, around.shape[2], around.shape[1]))
        around[:] = 0
        polygon = _polygon_at(window.part(x, y, 1, 1), outlines, slide_box)
        if polygon is not None:
            yield Found(targets[target], polygon, peak, faint=True)


def _polygon_at(pixel: Window, outlines: Iterable[BaseGeometry], slide_box: shapely.Polygon) -> BaseGeometry | None:
    """The first outline that touches the pixel, clipped to the slide."""
    for outline in outlines:
        if outline.intersects(pixel.box):
            for polygon in valid_polygons(simplified(outline & slide_box, pixel.scale)):
                return polygon
    return None


def within_vertex_limit(outline: BaseGeometry, max_vertices: int) -> Iterator[BaseGeometry]:
    """The outline or, if it has too many vertices to be stored as a shape, adjoining parts of it."""
    if shapely.get_num_coordinates(outline) <= max_vertices:
        yield outline
        return
    for half in _halves(outline):
        for part in valid_polygons(outline & half):
            yield from within_vertex_limit(part, max_vertices)


def _halves(outline: BaseGeometry) -> list[shapely.Polygon]:
    """Its box, cut across the longer side."""
    x0, y0, x1, y1 = outline.bounds
    if x1 - x0 > y1 - y0:
        middle = (x0 + x1) / 2
        return [shapely.box(x0, y0, middle, y1), shapely.box(middle, y0, x1, y1)]
    middle = (y0 + y1) / 2
    return [shapely.box(x0, y0, x1, middle), shapely.box(x0, middle, x1, y1)]
