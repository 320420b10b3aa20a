"""From the preview's scores to outlines."""

from collections.abc import Iterator

import numpy as np
import scipy
import shapely
from shapely.geometry.base import BaseGeometry
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import trace, valid_polygons
from training.assist.subject import Subject
from training.methods.arrays import Mask, Plane

# In pixels of the preview's map.
REGION_SIGMA = 1.5
LEAST_OBJECT_AREA = 3
LEAST_REGION_AREA = 16
SIMPLIFY = 0.15
LEAST_WAIST = 0.35  # two cells are told apart where the joint is narrower than the smaller one by this much


def outlines(scores: Plane, window: Window, subject: Subject, taught: Mask) -> Iterator[tuple[int, BaseGeometry]]:
    """The id of a class with each of its outlines. `scores` are (y, x, class), and only `taught` classes can win."""
    rare = taught & np.array(subject.is_rare)
    common = taught & ~rare
    class_ids = np.array(subject.class_ids)
    rare_margin = scores[..., rare].sum(axis=2) - 0.5
    if rare.any():
        tracer = _objects if subject.objects else _areas
        for index, outline in tracer(scores[..., rare], rare_margin, window):
            yield from _tidied(int(class_ids[rare][index]), outline, LEAST_OBJECT_AREA, window)
    if common.any():
        smooth = scipy.ndimage.gaussian_filter(scores[..., common], (REGION_SIGMA, REGION_SIGMA, 0))
        background = 1 - smooth.sum(axis=2) - (rare_margin + 0.5).clip(min=0)
        margin = np.minimum(smooth.max(axis=2) - background, -rare_margin)
        for index, outline in _areas(smooth, margin, window):
            yield from _tidied(int(class_ids[common][index]), outline, LEAST_REGION_AREA, window)


def _areas(scores: Plane, margin: Plane, window: Window) -> Iterator[tuple[int, BaseGeometry]]:
    """Where the margin is positive, the areas in which each class has the highest score."""
    for index in np.unique(scores.argmax(axis=2)[margin > 0]):
        best_other = np.delete(scores, index, axis=2).max(axis=2, initial=-1)
        for outline in trace(np.minimum(margin, scores[..., index] - best_other), 0, window):
            yield index, outline


def _objects(scores: Plane, margin: Plane, window: Window) -> Iterator[tuple[int, BaseGeometry]]:
    """Clumps are split at their waists, and each object has one class."""
    inside = scipy.ndimage.binary_fill_holes(margin > 0)
    if not inside.any():
        return
    depth = scipy.ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    relief = scipy.ndimage.gaussian_filter(depth + margin.clip(min=0), 0.7) * inside
    peaks, _ = scipy.ndimage.label(h_maxima(relief, LEAST_WAIST), np.ones((3, 3)))
    numbers = np.pad(watershed(-relief, peaks, mask=inside), 1)
    heights = np.pad(np.abs(margin), 1, mode="edge")
    padded_scores = np.pad(scores, ((1, 1), (1, 1), (0, 0)))
    for number, (rows, columns) in enumerate(scipy.ndimage.find_objects(numbers), 1):
        around = np.s_[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
        own = numbers[around] == number
        part = window.part(columns.start - 2, rows.start - 2, own.shape[1], own.shape[0])
        index = padded_scores[around][own].sum(axis=0).argmax()
        for outline in trace(np.where(own, heights[around], -heights[around]), 0, part):
            yield int(index), outline


def _tidied(
    class_id: int, outline: BaseGeometry, least_area: int, window: Window
) -> Iterator[tuple[int, BaseGeometry]]:
    """Without specks and pinholes, and with fewer vertices."""
    least_area_level0 = least_area * window.scale**2
    for polygon in valid_polygons(outline):
        if polygon.area < least_area_level0:
            continue
        holes = [ring for ring in polygon.interiors if shapely.Polygon(ring).area >= least_area_level0]
        simple = shapely.Polygon(polygon.exterior, holes).simplify(SIMPLIFY * window.scale)
        yield class_id, shapely.set_precision(simple, 0.01)
