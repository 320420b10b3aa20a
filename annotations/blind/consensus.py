"""Turning a consensus into ordinary shared shapes, which rounds learn from like any others."""

import uuid
from collections.abc import Iterator
from typing import Any

import shapely
from django.conf import settings
from django.db import transaction
from shapely.geometry.base import BaseGeometry

from annotations.blind.comparison import PEOPLE_NEEDED, rules_for
from annotations.blind.jobs import ADOPT_CONSENSUS, AssignmentArguments
from annotations.blind.lifecycle import require_stage
from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, Rule
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.geometry import GRID_PX, from_geojson, to_geojson
from annotations.shapes.models import Origin, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import polygons_of
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.stats.outlines import SPECK_PX2
from coverslip.wording import counted


def covers_targets(assignment: Assignment) -> bool:
    """Only then is it known that the rest of the area holds no target."""
    return not assignment.project.classes.filter(is_target=True).exclude(pk__in=assignment.classes.all()).exists()


@transaction.atomic
def adopt_consensus(*, assignment: Assignment, rule: str, by: User) -> None:
    require_stage(assignment, AssignmentStage.CLOSED)
    if assignment.rule:
        raise CoverslipError("A consensus has been adopted already. Correct its shapes in the viewer.")
    if not assignment.compared:
        raise CoverslipError("The comparison has not ended yet.")
    if not any(rule in rules_for(assigned) for assigned in assignment.slides.all()):
        raise CoverslipError(f"{Rule(rule).label} needs a slide that at least {PEOPLE_NEEDED[rule]} people finished.")
    title, arguments = f"Adopt the consensus of {assignment.name}", AssignmentArguments(assignment=assignment.pk)
    assignment.job = submit(ADOPT_CONSENSUS, project=assignment.project, title=title, arguments=arguments, by=by)
    assignment.rule = rule
    assignment.save()
    record(by, "adopted consensus", assignment, rule=rule)


def run_adopt_consensus(run: Run, arguments: AssignmentArguments) -> dict[str, Any]:
    assignment = Assignment.objects.get(pk=arguments["assignment"])
    slides = [each for each in assignment.slides.select_related("slide") if assignment.rule in rules_for(each)]
    for done, assigned in enumerate(slides):
        run.report(done / len(slides), f"Slide {done + 1} of {len(slides)}")
        if not assigned.adopted:
            _adopt(assigned, run)
    return {"summary": f"Adopted the consensus on {counted(len(slides), 'slide')}."}


def _adopt(assigned: AssignedSlide, run: Run) -> None:
    slide, by = assigned.slide, run.job.created_by
    rows = assigned.patches.filter(map=assigned.assignment.rule).values_list("geometry", "shape_class")
    patches = [(from_geojson(geometry), class_id) for geometry, class_id in rows.iterator()]
    ties = shapely.STRtree([geometry for geometry, class_id in patches if not class_id])
    agreed: list[tuple[BaseGeometry, str, int | None]] = [(each, ShapeKind.OUTLINE, pk) for each, pk in patches if pk]
    if covers_targets(assigned.assignment):
        agreed.append((_without(from_geojson(assigned.area), ties), ShapeKind.REVIEWED, None))
    new = [
        _first_revision(Shape(id=uuid.uuid4(), slide=slide, origin=Origin.CONSENSUS), piece, kind, class_id)
        for geometry, kind, class_id in agreed
        for piece in _storable(geometry)
    ]
    while not assigned.adopted:
        # Cutting is slow, so it is done before others have to wait, and again if one of them was quicker.
        slide.refresh_from_db(fields=["edits"])
        revisions = [*_make_room(assigned, ties, by), *new]
        with run.fenced():
            if lock_slide(slide) != slide.edits:
                continue
            changed = [each.shape_id for each in revisions if each.version > 1]
            for shape_id in changed:
                Revision.objects.filter(shape=shape_id, current=True).update(current=False)
            Shape.objects.bulk_create([each.shape for each in revisions if each.version == 1], batch_size=500)
            append_revisions(slide, revisions, slide.edits)
            assigned.adopted = True
            assigned.save(update_fields=["adopted"])
            record(by, "wrote consensus", slide, shapes=len(new), changed=len(changed))


def _make_room(assigned: AssignedSlide, ties: shapely.STRtree, by: User | None) -> Iterator[Revision]:
    """Revisions that cut back the shapes already there, whose history keeps what they were.

    An earlier outline of an assigned class would overrule the consensus, and any other area would decide the ties.
    A box of a class that is no target trains as an area too, so one that has to be cut becomes an outline.
    """
    area = from_geojson(assigned.area)
    replaced: set[int | None] = {each.pk for each in assigned.assignment.classes.all()}
    targets: set[int | None] = set(
        assigned.assignment.project.classes.filter(is_target=True).values_list("pk", flat=True)
    )
    replaces_reviewed = covers_targets(assigned.assignment)
    for old in Revision.objects.live().filter(slide=assigned.slide).select_related("shape").order_by("sequence"):
        geometry = from_geojson(old.geometry)
        is_replaced = replaces_reviewed if old.kind == ShapeKind.REVIEWED else old.shape_class_id in replaced
        is_area = old.kind == ShapeKind.BOX and old.shape_class_id not in targets
        kind = ShapeKind.OUTLINE if is_area else old.kind
        if kind in (ShapeKind.OUTLINE, ShapeKind.REVIEWED):
            rest = geometry - area if is_replaced else _without(geometry, ties)
            if geometry.area - rest.area < SPECK_PX2:
                continue
            pieces = list(_storable(rest))
        elif is_replaced and area.covers(geometry):
            pieces = []
        else:
            continue
        yield Revision(
            shape=old.shape, version=old.version + 1, kind=kind if pieces else old.kind, plane=old.plane,
            shape_class_id=old.shape_class_id, geometry=to_geojson(pieces[0]) if pieces else old.geometry,
            deleted=not pieces, editor=by,
        )  # fmt: skip
        for piece in pieces[1:]:
            kept = {name: getattr(old.shape, name) for name in ("author_id", "origin", "source")}
            twin = Shape(id=uuid.uuid4(), slide=assigned.slide, **kept)
            yield _first_revision(twin, piece, kind, old.shape_class_id)


def _first_revision(shape: Shape, geometry: BaseGeometry, kind: str, class_id: int | None) -> Revision:
    return Revision(shape=shape, version=1, kind=kind, geometry=to_geojson(geometry), shape_class_id=class_id)


def _without(geometry: BaseGeometry, ties: shapely.STRtree) -> BaseGeometry:
    return geometry - shapely.union_all(ties.geometries[ties.query(geometry, "intersects")])


def _storable(geometry: BaseGeometry) -> Iterator[BaseGeometry]:
    """The area on the grid of stored shapes, halved until each piece keeps to their limit of vertices."""
    area = shapely.set_precision(shapely.MultiPolygon(polygons_of(geometry)), GRID_PX)
    if area.is_empty:
        return
    if shapely.get_num_coordinates(area) <= settings.MAX_SHAPE_VERTICES:
        yield area
        return
    x0, y0, x1, y1 = area.bounds
    half = shapely.box(x0, y0, (x0 + x1) / 2, y1) if x1 - x0 > y1 - y0 else shapely.box(x0, y0, x1, (y0 + y1) / 2)
    yield from _storable(area & half)
    yield from _storable(area - half)
