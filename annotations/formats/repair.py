"""Makes a file's shapes valid and fits them to their slide. Sound shapes are handled in batches, for speed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import AnnotationItem, ShapeReport, SlideFrame
from annotations.formats.rings import Vertices
from annotations.shapes.geometry import AREA_TYPES, valid_area

BATCH_SIZE = 10_000
# Of a pixel: what a project stores, and what is as good as no rounding at all.
STORED_DECIMALS = 3
EXACT_DECIMALS = 6
CROSSING = "repaired, for crossing itself"
OUTSIDE = "left out, for lying outside the slide"
Transform = Callable[[Vertices], Vertices]


def repair_items(
    items: Sequence[AnnotationItem],
    transform: Transform,
    frame: SlideFrame | None,
    report: ShapeReport,
    decimals: int = STORED_DECIMALS,
) -> list[AnnotationItem]:
    """The items in their order: transformed, rounded, valid and, with a frame, on the slide. Changes are reported."""

    def transform_and_round(xy: Vertices) -> Vertices:
        return np.round(transform(xy), decimals) + 0  # adding 0 turns -0.0 into 0.0

    kept = []
    for start in range(0, len(items), BATCH_SIZE):
        batch = items[start : start + BATCH_SIZE]
        geometries = shapely.transform([item.geometry for item in batch], transform_and_round)
        sound = shapely.is_valid(geometries) & ~shapely.is_empty(geometries)
        if frame:
            bounds = shapely.bounds(geometries)
            scanned = np.minimum(frame.scanned_area.bounds, (frame.width, frame.height) * 2)
            sound &= (bounds[:, :2] >= scanned[:2]).all(axis=1) & (bounds[:, 2:] <= scanned[2:]).all(axis=1)
        for item, geometry, is_sound in zip(batch, geometries, sound, strict=True):
            if not is_sound:
                geometry = _repair_geometry(geometry, frame, report, 10**-decimals)
            if geometry is not None:
                kept.append(replace(item, geometry=geometry))
    return kept


def _repair_geometry(
    geometry: BaseGeometry, frame: SlideFrame | None, report: ShapeReport, grid_px: float
) -> BaseGeometry | None:
    """None if it has to be left out."""
    is_area = geometry.geom_type in AREA_TYPES
    repaired = shapely.set_precision(valid_area(geometry), grid_px) if is_area else geometry
    if repaired.is_empty or not repaired.is_valid:
        report.add(f"left out, for having no {'area' if is_area else 'length'}", geometry)
        return None
    if frame:
        slide = shapely.box(0, 0, frame.width, frame.height)
        overhangs = is_area and not slide.covers(repaired)
        if overhangs:
            repaired = shapely.set_precision(valid_area(repaired & slide), grid_px)
        if not repaired.intersects(frame.scanned_area & slide):
            report.add(OUTSIDE, geometry)
            return None
        if overhangs:
            report.add("cut off at the edge of the slide", geometry)
    if not geometry.is_valid:
        report.add(CROSSING, geometry)
    return shapely.set_precision(repaired, 0)  # or its grid would be imposed on whatever it is combined with
