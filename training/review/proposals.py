"""What is left of the model's proposals among people's shapes. One key must never overrule a shape."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from django.db.models import QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import GRID_PX, from_geojson, from_stored, to_geojson, valid_area
from annotations.shapes.models import GEOMETRY_TEXT, OBJECT_KINDS, Origin, Revision, ShapeKind
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.models import Project
from training.methods.sameness import SAME_OBJECT, SLIP_PX
from training.methods.truth import NESTED_SIZE
from training.predictions.models import Finding
from training.review.cell_marks import CellMarks
from training.review.models import ReviewItem

RIM_PX = 3  # a small remainder of a proposal is dropped unless it is thicker than twice this
HAIRLINE = 1 / 128  # of a square's side

Proposal = dict[str, Any]


def proposal_of(finding: Finding, geometry: BaseGeometry) -> Proposal:
    return {"class_id": finding.shape_class_id, "score": finding.score, "geometry": to_geojson(geometry)}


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


def accepted_classes(project: Project, kind: str) -> dict[int, int]:
    """For the id of each class that items of this kind ask about, the class that accepting stores.

    To confirm a target is not to name its kind, so that is the provisional class if the project has one.
    """
    if kind in (ReviewItem.Kind.TISSUE, ReviewItem.Kind.CELLS):
        return {class_id: class_id for class_id in project.classes.learnt().values_list("id", flat=True)}
    targets = dict(project.classes.filter(is_target=True).values_list("id", "provisional"))
    provisional_id = next((class_id for class_id, provisional in targets.items() if provisional), None)
    return {class_id: provisional_id or class_id for class_id in targets}


def as_asked(proposals: Iterable[Proposal], classes: dict[int, int]) -> Iterator[Proposal]:
    """The proposals of the `accepted_classes`, each with the class that accepting stores."""
    for proposal in proposals:
        guess = proposal["class_id"]
        if guess in classes:
            yield proposal | {"class_id": classes[guess], "guessed_class_id": guess}


def open_proposals(
    item: ReviewItem, classes: dict[int, int], shapes: DrawnShapes, *, accepting: bool = True
) -> list[Proposal]:
    """What the item proposes, less what people have drawn there. `classes` is from `accepted_classes`."""
    asked = list(as_asked(item.proposals, classes))
    if item.kind == ReviewItem.Kind.TISSUE:
        return unpainted(asked, item, classes, shapes)
    if item.kind == ReviewItem.Kind.CELLS:
        return _unmarked(asked, item, classes, shapes)
    return list(_undrawn(asked, shapes, accepting=accepting))


def unpainted(
    proposals: list[Proposal], item: ReviewItem, classes: dict[int, int], shapes: DrawnShapes
) -> list[Proposal]:
    """The areas less every stroke, each with its `share` of the square.

    An area keeps its rims, which would become gaps. One that is nothing but a hairline is dropped, as nobody sees it.
    """
    square = from_geojson(item.geometry)
    strokes = [shape.geometry for shape in _marks(shapes.at(square), classes) if shape.kind == ShapeKind.OUTLINE]
    painted = shapely.union_all(strokes)
    remaining = []
    for proposal in proposals:
        area = valid_area(shapely.difference(from_geojson(proposal["geometry"]), painted, grid_size=GRID_PX))
        if not area.buffer(-HAIRLINE * math.sqrt(square.area) / 2).is_empty:
            remaining.append(proposal | {"geometry": to_geojson(area), "share": area.area / square.area})
    return remaining


def _unmarked(
    proposals: list[Proposal], item: ReviewItem, classes: dict[int, int], shapes: DrawnShapes
) -> list[Proposal]:
    """The cells that nobody has marked. A cell is proposed whole or not at all."""
    square = from_geojson(item.geometry)
    nearby = _marks(shapes.at(square.buffer(square.length / 4)), classes)
    cells = np.array([from_geojson(proposal["geometry"]) for proposal in proposals], object)
    marked = CellMarks([shape.geometry for shape in nearby], item.slide).marked(cells)
    return [proposal for index, proposal in enumerate(proposals) if index not in marked]


def _marks(shapes: list[DrawnShape], classes: dict[int, int]) -> list[DrawnShape]:
    """Those that answer the question. A large shape of a class that is not learnt, such as a tumour bed, does not."""
    objects = [shape for shape in shapes if shape.kind in OBJECT_KINDS]
    return [shape for shape in objects if shape.is_decision or shape.class_id is None or shape.class_id in classes]


def _undrawn(proposals: Iterable[Proposal], shapes: DrawnShapes, *, accepting: bool) -> Iterator[Proposal]:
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
