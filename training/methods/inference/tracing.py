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


def join_pieces(pieces: list[Found], scale: float) -> Iterator[Found]:
    """The findings that the edges between regions have cut, put together again."""
    for name in sorted({piece.name for piece in pieces}):
        of_class = [piece for piece in pieces if piece.name == name]
        tree = shapely.STRtree([piece.geometry for piece in of_class])
        for outline in valid_polygons(shapely.disjoint_subset_union_all(tree.geometries)):
            if outline.area >= MIN_FINDING_PX * scale**2:
                score = max(of_class[index].score for index in tree.query(outline, "intersects"))
                yield Found(name, simplified(outline, scale), score)
