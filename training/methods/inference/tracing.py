"""From probability maps to objects."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import polygons_of, rasterize, simplified, trace
from training.methods.interface import THRESHOLD, Found

MIN_FINDING_PX = 3
FAINT_PEAK, FAINT_REACH_PX = 0.001, 32


def objects_in(
    probabilities: NDArray[np.float32], targets: Sequence[str], window: Window, on_slide: shapely.Polygon
) -> Iterator[Found]:
    """Outlines at the threshold, each scored by its highest probability."""
    for name, plane in zip(targets, probabilities, strict=True):
        for outline in trace(plane, THRESHOLD, window) if plane.max() > THRESHOLD else ():
            area, inside = rasterize(outline, window)
            score = float(plane[area][inside].max(initial=THRESHOLD))
            clipped = outline if on_slide.covers(outline) else outline.intersection(on_slide)
            for part in polygons_of(shapely.set_precision(clipped, 0.01)):
                yield Found(name, part, score)


def faint_spots(
    probabilities: NDArray[np.float32], targets: Sequence[str], window: Window, on_slide: shapely.Polygon, most: int
) -> Iterator[Found]:
    """The highest peaks away from any finding, each outlined at half its height."""
    called = (probabilities.max(axis=0) > THRESHOLD).astype(np.uint8)
    unvisited = probabilities * (cv2.dilate(called, np.ones((FAINT_REACH_PX, FAINT_REACH_PX), np.uint8)) == 0)
    for _ in range(most):
        target, y, x = (int(index) for index in np.unravel_index(unvisited.argmax(), unvisited.shape))
        if (peak := float(unvisited[target, y, x])) < FAINT_PEAK:
            return
        top, left = max(0, y - FAINT_REACH_PX), max(0, x - FAINT_REACH_PX)
        near = unvisited[:, top : y + FAINT_REACH_PX, left : x + FAINT_REACH_PX]
        outlines = trace(near[target], peak / 2, window.part(left, top, near.shape[2], near.shape[1]))
        near[:] = 0
        around = [outline for outline in outlines if outline.intersects(window.part(x, y, 1, 1).box)]
        parts = [part for outline in around for part in polygons_of(simplified(outline & on_slide, window.scale))]
        yield from (Found(targets[target], part, peak, faint=True) for part in parts[:1])


def join(pieces: list[Found], scale: float) -> Iterator[Found]:
    for name in sorted({piece.name for piece in pieces}):
        same = [piece for piece in pieces if piece.name == name]
        index = shapely.STRtree([piece.geometry for piece in same])
        for outline in polygons_of(shapely.disjoint_subset_union_all(index.geometries)):
            if outline.area >= MIN_FINDING_PX * scale**2:
                score = max(same[member].score for member in index.query(outline, "intersects"))
                yield Found(name, simplified(outline, scale), score)
