"""The rows of an export that lie within a slide: its drawn regions, its objects and its distances."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from annotations.shapes.geometry import from_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.slides.models import Slide
from training.measurements.geometry.areas import Scope
from training.measurements.geometry.batches import DISPUTED, UNDECIDED, ObjectBatch
from training.measurements.geometry.figures import Units, units_of
from training.measurements.geometry.sizes import object_sizes
from training.measurements.measurer import Measurer

SPLIT_NAMES = {UNDECIDED: "experts split", DISPUTED: "experts split, not in the total"}
KIND_NAMES: dict[str, str] = {ShapeKind.REVIEWED: "fully annotated", ShapeKind.MEASURING: "measuring region"}
REGION_HEADER = ["file", "case", "region", "kind", "name", "drawn_by", "x", "y"]


@dataclass(frozen=True)
class DrawnRegion:
    """`line` has the cells of `REGION_HEADER`, and of its size."""

    scope: Scope
    line: list[Any]


class SizeColumns:
    """Columns of sizes in each of the units that the slides have. A slide fills those of its own unit."""

    def __init__(self, units: list[Units]) -> None:
        self._units = units

    def header(self, *, only_length: bool = False) -> list[str]:
        names = ["length_{}"] if only_length else ["area_{}2", "length_{}", "width_{}"]
        header = []
        for unit in self._units:
            header += [name.format(unit.length_key) for name in names]
        return header

    def cells(self, slide: Slide, sizes: list[float | None]) -> list[float | None]:
        if len(self._units) == 1:
            return sizes
        blanks: list[float | None] = [None] * len(sizes)
        return sizes + blanks if units_of(slide.mpp) == self._units[0] else blanks + sizes


def drawn_regions(measurer: Measurer, slide: Slide, sizes: SizeColumns, within: Scope) -> list[DrawnRegion]:
    """Measuring regions, fully annotated ones, and the outlines of classes that are regions."""
    class_ids = [*measurer.region_ids, *([measurer.inside.pk] if measurer.inside else [])]
    shapes = Revision.objects.with_measurements().filter(slide=slide, deleted=False)
    outlines = shapes.filter(shape_class__in=class_ids, kind__in=[ShapeKind.OUTLINE, ShapeKind.BOX])
    regions = []
    for revision in (
        (shapes.filter(kind__in=KIND_NAMES) | outlines).select_related("shape_class", "editor").order_by("id")
    ):
        geometry = from_geojson(revision.geometry)
        centre = geometry.point_on_surface()
        name = revision.shape_class.name if revision.shape_class else revision.name
        (size,) = object_sizes([geometry]).scaled(slide.mpp).rows()
        line: list[Any] = [slide.name, slide.case.name, str(revision.shape_id)]
        line += [KIND_NAMES.get(revision.kind, revision.kind), name, str(revision.editor or "")]
        line += [round(centre.x, 1), round(centre.y, 1), *sizes.cells(slide, size)]
        regions.append(DrawnRegion(within.narrowed_to(geometry), line))
    return regions


def object_header(sizes: SizeColumns) -> list[str]:
    return ["file", "case", "class", "x", "y", *sizes.header(), "made_by"]


def object_lines(measurer: Measurer, slide: Slide, objects: ObjectBatch, sizes: SizeColumns) -> Iterator[list[Any]]:
    names = SPLIT_NAMES | {measured.id: measured.name for measured in measurer.classes}
    makers = {True: "People", False: str(measurer.version)}
    slide_cells = [slide.name, slide.case.name]
    measured = object_sizes(objects.geometries).scaled(slide.mpp).rows()
    places = np.stack([objects.x, objects.y], axis=1).round(1).tolist()
    for class_id, place, size, by_people in zip(
        objects.class_ids.tolist(), places, measured, objects.by_people.tolist(), strict=True
    ):
        if class_id in names:
            yield [*slide_cells, names[class_id], *place, *sizes.cells(slide, size), makers[by_people]]


def distance_header(sizes: SizeColumns) -> list[str]:
    return ["file", "case", "name", *sizes.header(only_length=True), "x0", "y0", "x1", "y1", "drawn_by"]


def distance_lines(slide: Slide, sizes: SizeColumns) -> Iterator[list[Any]]:
    distances = Revision.objects.measurements().filter(slide=slide, kind=ShapeKind.DISTANCE)
    for revision in distances.select_related("editor").order_by("id"):
        line = from_geojson(revision.geometry)
        length = sizes.cells(slide, [round(line.length * (slide.mpp or 1), 3)])
        ends = shapely.get_coordinates(line)[[0, -1]].round(1).ravel().tolist()
        yield [slide.name, slide.case.name, revision.name, *length, *ends, str(revision.editor or "")]
