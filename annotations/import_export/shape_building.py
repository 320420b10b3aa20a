"""Turning the items of an annotation file into a project's shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from uuid import UUID

import shapely
from django.conf import settings
from shapely.geometry.base import BaseGeometry

from annotations.formats.documents import prefix_errors
from annotations.formats.records import BACKGROUND, IGNORE, REVIEWED, AnnotationItem, ShapeReport
from annotations.import_export.class_mapping import SKIP, SPECIAL_NAMES, map_names
from annotations.shapes.geometry import AREA_TYPES, GRID_PX, valid_area
from annotations.shapes.models import MAX_NAME_LENGTH, ShapeKind
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.models import ShapeClass
from coverslip.slides.models import Slide

# Outlines that were drawn side by side overlap by less than twice this.
SLIVER_PX = 0.5
# Background that lies in targets with more than this share of its area was drawn as an exclusion from them.
EXCLUSION_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class IncomingShape:
    """A shape that is not saved yet. `as_drawn` is its geometry before ignored areas were cut out of it.

    `id` and `version` are those that it has in its file.
    """

    kind: str
    class_id: int | None
    plane: int | None
    geometry: BaseGeometry
    as_drawn: BaseGeometry | None = None
    id: UUID | None = None
    version: int | None = None
    name: str = ""


def to_shapes(
    items: Sequence[AnnotationItem], slide: Slide, class_map: Mapping[str, str], report: ShapeReport, *, of_mask: bool
) -> tuple[list[IncomingShape], list[shapely.Polygon]]:
    """The project's shapes for items that have been placed and repaired, and the areas that are to be ignored."""
    shapes = [_as_measurement(item) for item in items if item.is_measurement]
    items = [item for item in items if not item.is_measurement]
    names = map_names(items, class_map, slide.project, of_mask=of_mask)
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

    for item, name in named_items:
        if name not in classes and name in (IGNORE, SKIP):
            if not (of_mask and name == IGNORE):  # there it is a region's label, and no omission
                report.add(_omission(item, name))
        elif name == REVIEWED and item.geometry.geom_type not in AREA_TYPES:
            report.add("left out, as a fully annotated region needs an area", item.geometry)
        else:
            class_id = classes[name].pk if name in classes else None
            for shape in _shapes_of(item, name, class_id, target_tree):
                if ignored and shape.kind in (ShapeKind.OUTLINE, ShapeKind.REVIEWED):
                    shapes += _cut_out_ignored(shape, ignored_tree, report)
                else:
                    shapes.append(shape)
    return shapes, ignored


def _as_measurement(item: AnnotationItem) -> IncomingShape:
    name = item.remark[:MAX_NAME_LENGTH]
    return IncomingShape(
        item.kind, None, item.plane, item.geometry, id=_parse_id(item), version=item.version, name=name
    )


def _omission(item: AnnotationItem, name: str) -> str:
    if item.flag and name == IGNORE:
        return f"left out as unknown ground, being marked '{item.flag}'. To use such, map '{item.flagged_name}'"
    return f"left out, being marked '{name}'"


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


def _shapes_of(
    item: AnnotationItem, name: str, class_id: int | None, target_tree: Callable[[], shapely.STRtree]
) -> list[IncomingShape]:
    """A reviewed region lies under every outline, so background drawn into a target has to be an outline itself."""
    shape = IncomingShape(item.kind, class_id, item.plane, item.geometry, id=_parse_id(item), version=item.version)
    if name == REVIEWED or item.kind == ShapeKind.REVIEWED:
        return [replace(shape, kind=ShapeKind.REVIEWED)]
    if name != BACKGROUND or item.geometry.geom_type not in AREA_TYPES:
        return [shape]
    touched = target_tree().geometries[target_tree().query(item.geometry, "intersects")]
    around = [target for target in touched if _cuts_into(item.geometry, target)]
    excluded = valid_area(item.geometry & shapely.union_all(around))
    if excluded.area > EXCLUSION_SHARE * item.geometry.area:
        return [shape]
    region = replace(shape, kind=ShapeKind.REVIEWED)
    if not around:
        return [region]
    return [region, IncomingShape(ShapeKind.OUTLINE, None, item.plane, shapely.set_precision(excluded, GRID_PX))]


def _parse_id(item: AnnotationItem) -> UUID | None:
    """None for a model's answer about a shape, which must not pass for an edit of it."""
    try:
        return UUID(item.id) if item.id and item.score is None else None
    except ValueError:
        return None


def _cuts_into(exclusion: BaseGeometry, outline: BaseGeometry) -> bool:
    """Whether it lies in the outline, or is smaller and reaches into it by more than a sliver."""
    if outline.contains(exclusion):
        return True
    return exclusion.area < outline.area and not (exclusion & outline).buffer(-SLIVER_PX).is_empty


def _cut_out_ignored(shape: IncomingShape, ignored: shapely.STRtree, report: ShapeReport) -> list[IncomingShape]:
    """What is left of the shape, if anything.

    A fully annotated region loses every ignored area. An outline loses only smaller ones, since the smaller shape wins.
    """
    is_region = shape.kind == ShapeKind.REVIEWED
    hits = ignored.query(shape.geometry, "intersects").tolist()
    if not is_region:
        hits = [index for index in hits if _cuts_into(ignored.geometries[index], shape.geometry)]
    if len(hits) == 0:
        return [shape]
    difference = shape.geometry - shapely.union_all(ignored.geometries[hits])
    rest = shapely.set_precision(valid_area(difference), GRID_PX)
    if rest.is_empty:
        report.add("left out, being ignored all over", shape.geometry)
        return []
    if shapely.get_num_coordinates(rest) > settings.MAX_SHAPE_VERTICES:
        noun = "the fully annotated region" if is_region else "an outline"
        raise CoverslipError(
            f"without what is ignored, {noun} has more vertices than "
            f"the limit of {settings.MAX_SHAPE_VERTICES:,}. Map some of it to background or {SKIP}"
        )
    if not is_region:
        report.add("with ignored ground cut out", shape.geometry)
    return [replace(shape, geometry=rest, as_drawn=shape.geometry)]
