"""What is left of the model's proposals among people's shapes. One key must never overrule a shape."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import shapely
from django.db.models import QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson, from_stored, to_geojson
from annotations.shapes.models import GEOMETRY_TEXT, Origin, Revision, ShapeKind
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.models import Project
from training.methods.sameness import SAME_OBJECT, SLIP_PX
from training.methods.truth import NESTED_SIZE

RIM_PX = 3  # a small remainder of a proposal is dropped unless it is thicker than twice this

Proposal = dict[str, Any]


class DrawnShape(NamedTuple):
    geometry: BaseGeometry
    kind: str
    class_id: int | None
    is_target: bool
    is_decision: bool
    """It is an accepted or a rejected finding."""
    sequence: int


class DrawnShapes:
    """Revisions of one slide, to ask which of them lie at a place."""

    def __init__(self, revisions: QuerySet[Revision]) -> None:
        columns = ("kind", "shape_class", "shape_class__is_target", "shape__origin", "sequence")
        rows = list(revisions.annotate(text=GEOMETRY_TEXT).values("text", *columns))
        geometries = from_stored(row["text"] for row in rows)
        self._tree = shapely.STRtree(geometries)
        self._shapes = []
        for geometry, row in zip(geometries, rows, strict=True):
            shape = DrawnShape(
                geometry=geometry,
                kind=row["kind"],
                class_id=row["shape_class"],
                is_target=bool(row["shape_class__is_target"]),
                is_decision=row["shape__origin"] in (Origin.ACCEPTED, Origin.REJECTED),
                sequence=row["sequence"],
            )
            self._shapes.append(shape)

    def at(self, area: BaseGeometry) -> list[DrawnShape]:
        """The shapes that meet the area. A point also meets the points that a click at it may have left."""
        indices = set(self._tree.query(area, "intersects").tolist())
        if not area.area:
            nearby = self._tree.query(area, "dwithin", SLIP_PX).tolist()
            indices.update(index for index in nearby if self._shapes[index].kind == ShapeKind.POINT)
        return [self._shapes[index] for index in sorted(indices)]


def accepted_classes(project: Project) -> dict[int, int]:
    """For each target's id, the class that accepting stores.

    To confirm an object is not to name its kind, so that is the provisional class if the project has one.
    """
    targets = dict(project.classes.filter(is_target=True).values_list("id", "provisional"))
    provisional_id = next((class_id for class_id, provisional in targets.items() if provisional), None)
    return {class_id: provisional_id or class_id for class_id in targets}


def as_asked(proposals: Iterable[Proposal], classes: dict[int, int]) -> Iterator[Proposal]:
    """The proposals of targets, each with the class that accepting stores. `classes` is from `accepted_classes`."""
    for proposal in proposals:
        guess = proposal["class_id"]
        if guess in classes:
            yield proposal | {"class_id": classes[guess], "guessed_class_id": guess}


def undrawn(proposals: Iterable[Proposal], shapes: DrawnShapes, *, accepting: bool) -> Iterator[Proposal]:
    """The proposals less what has been drawn there. Thin rims are dropped."""
    for proposal in proposals:
        outline = from_geojson(proposal["geometry"])
        covering = [shape.geometry for shape in shapes.at(outline) if _covers(shape, outline, accepting)]
        if not covering:
            yield proposal
        elif outline.area:
            for part in valid_polygons(outline.difference(shapely.union_all(covering))):
                is_most_of_it = part.area > SAME_OBJECT * outline.area
                if is_most_of_it or not part.buffer(-RIM_PX).is_empty:
                    yield proposal | {"geometry": to_geojson(part)}


def _covers(shape: DrawnShape, outline: BaseGeometry, accepting: bool) -> bool:
    if shape.kind == ShapeKind.REVIEWED:
        return False
    if not shape.geometry.area:
        return not outline.area
    return not (accepting and _may_contain_target(shape, outline))


def _may_contain_target(shape: DrawnShape, outline: BaseGeometry) -> bool:
    """A target may lie inside its own box, or inside a much larger shape that was drawn for another class."""
    if shape.is_decision:
        return False
    if shape.is_target:
        return shape.kind != ShapeKind.OUTLINE
    return outline.area <= NESTED_SIZE * shape.geometry.area
