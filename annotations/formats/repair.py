"""Making a file's shapes valid and fitting them to their slide, all at once where nothing is wrong with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats.items import Frame, Item, Report
from annotations.formats.rings import Vertices
from annotations.shapes.geometry import AREAS, joined

AT_ONCE = 10_000
# Of a pixel: what a project stores, and what is as good as no rounding at all.
STORED_DECIMALS, EXACT_DECIMALS = 3, 6
CROSSING = "repaired, for crossing itself"
OUTSIDE = "left out, for lying outside the slide"
Move = Callable[[Vertices], Vertices]


def repaired(
    items: Sequence[Item], move: Move, frame: Frame | None, report: Report, decimals: int = STORED_DECIMALS
) -> list[Item]:
    """In their order: moved, rounded, valid and, with a frame, on the slide. All that changed is reported."""
    kept = []
    for start in range(0, len(items), AT_ONCE):
        some = items[start : start + AT_ONCE]
        # Adding 0 turns -0.0 into 0.0.
        moved = shapely.transform([item.geometry for item in some], lambda xy: np.round(move(xy), decimals) + 0)
        sound = shapely.is_valid(moved) & ~shapely.is_empty(moved)
        if frame:
            bounds = shapely.bounds(moved)
            sound &= (bounds[:, :2] >= 0).all(axis=1) & (bounds[:, 2:] <= (frame.width, frame.height)).all(axis=1)
        for item, geometry, is_sound in zip(some, moved, sound, strict=True):
            if is_sound or (geometry := _mended(geometry, frame, report, 10**-decimals)) is not None:
                kept.append(replace(item, geometry=geometry))
    return kept


def _mended(geometry: BaseGeometry, frame: Frame | None, report: Report, grid_px: float) -> BaseGeometry | None:
    is_area, crosses = geometry.geom_type in AREAS, not geometry.is_valid
    whole = shapely.set_precision(joined(geometry), grid_px) if is_area else geometry
    if whole.is_empty or not whole.is_valid:
        report.add(f"left out, for having no {'area' if is_area else 'length'}", geometry)
        return None
    if frame and not (slide := shapely.box(0, 0, frame.width, frame.height)).covers(whole):
        inside = shapely.set_precision(joined(whole & slide), grid_px) if is_area else whole
        if not inside.intersects(slide):
            report.add(OUTSIDE, geometry)
            return None
        if is_area:
            report.add("cut off at the edge of the slide", geometry)
        whole = inside
    if crosses:
        report.add(CROSSING, geometry)
    return shapely.set_precision(whole, 0)  # or its grid would be imposed on whatever it is combined with
