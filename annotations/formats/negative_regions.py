"""The negative regions of ImageScope and HALO, which are holes in the other regions of their layer."""

from dataclasses import replace

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import AnnotationItem, ShapeReport
from annotations.formats.repair import CROSSING
from annotations.shapes.geometry import valid_area

ISLAND_SHARE = 0.5


def subtract_negative_regions(
    positive: list[AnnotationItem], negative: list[AnnotationItem], report: ShapeReport
) -> list[AnnotationItem]:
    """The positive regions with their holes. A box with a hole was meant as an area."""
    if not negative:
        return positive
    holes = shapely.STRtree([valid_area(item.geometry) for item in negative])
    used_holes = set()
    items = []
    for item in positive:
        area = valid_area(item.geometry)
        touching = holes.query(area, "intersects").tolist()
        hole_indices = [index for index in touching if not _is_island(area, holes.geometries[index])]
        if hole_indices:
            if not item.geometry.is_valid:
                report.add(CROSSING, area)
            rest = valid_area(area - shapely.union_all(holes.geometries[hole_indices]))
            item = replace(item, kind="outline", geometry=rest)
        used_holes.update(hole_indices)
        items.append(item)
    for index, item in enumerate(negative):
        if index in used_holes:
            report.add("cut out of the layer's other regions, being negative", item.geometry)
        else:
            report.add("left out, being negative with nothing to cut out of", item.geometry)
    return items


def _is_island(area: BaseGeometry, hole: BaseGeometry) -> bool:
    """Whether the region was drawn inside the hole. A hand may slip over its edge."""
    return bool(area.area < hole.area and area.intersection(hole).area > ISLAND_SHARE * area.area)
