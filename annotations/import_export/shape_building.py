"""Turning the items of an annotation file into a project's shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import shapely
from django.conf import settings
from shapely.geometry.base import BaseGeometry

from annotations.formats.documents import prefix_errors
from annotations.formats.records import BACKGROUND, IGNORE, REVIEWED, AnnotationItem, ShapeReport
from annotations.import_export.class_mapping import SKIP, SPECIAL_NAMES, map_names
from annotations.shapes.geometry import AREA_TYPES, GRID_PX, valid_area
from annotations.shapes.models import ShapeKind
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import Slide


@dataclass(frozen=True, slots=True)
class IncomingShape:
    """A shape that is not saved yet. `as_drawn` is its geometry before ignored areas were cut out of it."""

    kind: str
    class_id: int | None
    plane: int | None
    geometry: BaseGeometry
    as_drawn: BaseGeometry | None = None


def to_shapes(
    items: Sequence[AnnotationItem], slide: Slide, class_map: Mapping[str, str], report: ShapeReport, *, of_mask: bool
) -> tuple[list[IncomingShape], list[shapely.Polygon]]:
    """The project's shapes for items that have been placed and repaired, and the areas that are to be ignored."""
    names = map_names(items, class_map, of_mask=of_mask)
    named_items = list(zip(items, names, strict=True))
    classes = _project_classes(slide, names)
    ignored = []
    for item, name in named_items:
        if name == IGNORE:
            ignored.extend(valid_polygons(item.geometry))
    ignored_tree = shapely.STRtree(ignored)

    @cache
    def target_tree() -> shapely.STRtree:
        targets = {name for name, shape_class in classes.items() if shape_class.is_target}
        return shapely.STRtree([item.geometry for item, name in named_items if name in targets])

    shapes = []
    for item, name in named_items:
        if name not in classes and name in (IGNORE, SKIP):
            if not (of_mask and name == IGNORE):  # there it is a region's label, and no omission
                report.add(f"left out, being marked '{name}'")
        elif name == REVIEWED and item.geometry.geom_type not in AREA_TYPES:
            report.add("left out, as a reviewed region needs an area", item.geometry)
        elif _is_reviewed_region(item, name, target_tree):
            region = IncomingShape(ShapeKind.REVIEWED, None, item.plane, item.geometry)
            shapes += _cut_out_ignored(region, ignored_tree, report)
        else:
            class_id = classes[name].pk if name in classes else None
            shape = IncomingShape(item.kind, class_id, item.plane, item.geometry)
            if ignored and item.kind == ShapeKind.OUTLINE:
                shapes += _cut_out_ignored(shape, ignored_tree, report)
            else:
                shapes.append(shape)
    return shapes, ignored


def _project_classes(slide: Slide, needed_names: Sequence[str]) -> dict[str, ShapeClass]:
    """By name. One may have been deleted or renamed since the import was confirmed."""
    classes = {shape_class.name: shape_class for shape_class in slide.project.classes.all()}
    missing = set(needed_names) - {*classes, *SPECIAL_NAMES, SKIP}
    if missing:
        raise CoverslipError(f"the project has no class '{min(missing)}' any more. Begin the import anew")
    return classes


def whole_slide_region(slide: Slide, ignored: Sequence[shapely.Polygon]) -> list[IncomingShape]:
    """A reviewed region over all of the slide that is not ignored. There is none if all of it is."""
    region = IncomingShape(ShapeKind.REVIEWED, None, None, shapely.box(0, 0, slide.width, slide.height))
    with prefix_errors(slide.name):
        return _cut_out_ignored(region, shapely.STRtree(ignored), ShapeReport())


def _is_reviewed_region(item: AnnotationItem, name: str, target_tree: Callable[[], shapely.STRtree]) -> bool:
    """A reviewed region lies under every outline, so background drawn inside a target has to be an outline itself."""
    if name == REVIEWED or item.kind == ShapeKind.REVIEWED:
        return True
    if name != BACKGROUND or item.geometry.geom_type not in AREA_TYPES:
        return False
    enclosing_targets = target_tree().query(item.geometry, "within")
    return len(enclosing_targets) == 0


def _cut_out_ignored(shape: IncomingShape, ignored: shapely.STRtree, report: ShapeReport) -> list[IncomingShape]:
    """What is left of the shape, if anything.

    A reviewed region loses every ignored area. An outline loses only those inside it, since the smaller shape wins.
    """
    is_region = shape.kind == ShapeKind.REVIEWED
    hits = ignored.query(shape.geometry, "intersects" if is_region else "contains")
    if len(hits) == 0:
        return [shape]
    difference = shape.geometry - shapely.union_all(ignored.geometries[hits])
    rest = shapely.set_precision(valid_area(difference), GRID_PX)
    if rest.is_empty:
        report.add("left out, being ignored all over", shape.geometry)
        return []
    if shapely.get_num_coordinates(rest) > settings.MAX_SHAPE_VERTICES:
        noun = "the reviewed region" if is_region else "an outline"
        raise CoverslipError(
            f"without what is ignored, {noun} has more vertices than "
            f"the limit of {settings.MAX_SHAPE_VERTICES:,}. Map some of it to background or {SKIP}"
        )
    if not is_region:
        report.add("with ignored ground cut out", shape.geometry)
    return [replace(shape, geometry=rest, as_drawn=shape.geometry)]
