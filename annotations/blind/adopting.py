"""Turning a consensus into ordinary shared shapes, which rounds learn from like any others."""

import uuid
from collections.abc import Iterator
from typing import Any

import shapely
from django.conf import settings
from django.db import transaction
from shapely.geometry.base import BaseGeometry

from annotations.blind.assigning import require_stage
from annotations.blind.comparing import PEOPLE_NEEDED, rules_for
from annotations.geometry import GRID_PX, from_geojson, to_geojson
from annotations.models import AssignedSlide, Assignment, Kind, Origin, Revision, Rule, Shape, Stage
from annotations.shapes import append_revisions, lock_slide
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import polygons_of
from coverslip.jobs.models import Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.wording import counted


def covers_targets(assignment: Assignment) -> bool:
    """Only then is it known that the rest of the area holds no target."""
    return not assignment.project.classes.filter(is_target=True).exclude(pk__in=assignment.classes.all()).exists()


@transaction.atomic
def adopt_consensus(*, assignment: Assignment, rule: str, by: User) -> None:
    require_stage(assignment, Stage.CLOSED)
    if assignment.rule:
        raise CoverslipError("A consensus has been adopted already. Correct its shapes in the viewer.")
    if not assignment.compared:
        raise CoverslipError("The comparison has not ended yet.")
    if not any(rule in rules_for(assigned) for assigned in assignment.slides.all()):
        raise CoverslipError(f"{Rule(rule).label} needs a slide that at least {PEOPLE_NEEDED[rule]} people finished.")
    title, arguments = f"Adopt the consensus of {assignment.name}", {"assignment": assignment.pk}
    assignment.job = submit(adopt_job, project=assignment.project, title=title, arguments=arguments, by=by)
    assignment.rule = rule
    assignment.save()
    record(by, "adopted consensus", assignment, rule=rule)


@job_kind("adopt-consensus", Queue.SHORT)
def adopt_job(run: Run) -> dict[str, Any]:
    assignment = Assignment.objects.get(pk=run.job.arguments["assignment"])
    slides = [each for each in assignment.slides.select_related("slide") if assignment.rule in rules_for(each)]
    for done, assigned in enumerate(slides):
        run.report(done / len(slides), f"Slide {done + 1} of {len(slides)}")
        if not assigned.adopted:
            _adopt(assigned, run)
    return {"summary": f"Adopted the consensus on {counted(len(slides), 'slide')}."}


def _adopt(assigned: AssignedSlide, run: Run) -> None:
    slide, by = assigned.slide, run.job.created_by
    new = list(_consensus(assigned))
    while not assigned.adopted:
        # Cutting is slow, so it is done before others have to wait, and again if one of them was quicker.
        slide.refresh_from_db(fields=["edits"])
        cut = list(_give_way(assigned, by))
        with run.fenced():
            if lock_slide(slide) != slide.edits:
                continue
            for revision in cut:
                Revision.objects.filter(shape=revision.shape_id, current=True).update(current=False)
            Shape.objects.bulk_create([revision.shape for revision in new], batch_size=500)
            append_revisions(slide, cut + new, slide.edits)
            assigned.adopted = True
            assigned.save(update_fields=["adopted"])
            record(by, "wrote consensus", slide, shapes=len(new), replaced=len(cut))


def _consensus(assigned: AssignedSlide) -> Iterator[Revision]:
    """The agreed outlines, and a reviewed region with a hole for each tie, which thereby stays unknown."""
    rows = assigned.patches.filter(map=assigned.assignment.rule).values_list("geometry", "shape_class")
    patches = [(from_geojson(geometry), class_id) for geometry, class_id in rows.iterator()]
    areas: list[tuple[BaseGeometry, int | None]] = [(geometry, class_id) for geometry, class_id in patches if class_id]
    if covers_targets(assigned.assignment):
        ties = shapely.union_all([geometry for geometry, class_id in patches if not class_id])
        areas.append((from_geojson(assigned.area) - ties, None))
    for geometry, class_id in areas:
        for piece in _storable(geometry):
            shape = Shape(id=uuid.uuid4(), slide=assigned.slide, origin=Origin.CONSENSUS)
            kind = Kind.OUTLINE if class_id else Kind.REVIEWED
            yield Revision(shape=shape, version=1, kind=kind, geometry=to_geojson(piece), shape_class_id=class_id)


def _storable(geometry: BaseGeometry) -> Iterator[BaseGeometry]:
    """The area on the grid of stored shapes, halved until each piece keeps to their limit of vertices."""
    if (area := _rounded(geometry)).is_empty:
        return
    if shapely.get_num_coordinates(area) <= settings.MAX_SHAPE_VERTICES:
        yield area
        return
    x0, y0, x1, y1 = area.bounds
    half = shapely.box(x0, y0, (x0 + x1) / 2, y1) if x1 - x0 > y1 - y0 else shapely.box(x0, y0, x1, (y0 + y1) / 2)
    yield from _storable(area & half)
    yield from _storable(area - half)


def _rounded(geometry: BaseGeometry) -> BaseGeometry:
    return shapely.set_precision(shapely.MultiPolygon(polygons_of(geometry)), GRID_PX)


def _give_way(assigned: AssignedSlide, by: User | None) -> Iterator[Revision]:
    """New revisions that take out of the area whatever the consensus speaks about. The old ones stay in the history.

    Left there, an earlier outline would overrule the consensus, and a reviewed region would make ties background.
    """
    area, shared = from_geojson(assigned.area), Revision.objects.live().filter(slide=assigned.slide)
    replaced = shared.filter(shape_class__in=assigned.assignment.classes.all())
    if covers_targets(assigned.assignment):
        replaced |= shared.filter(kind=Kind.REVIEWED)
    for old in replaced.order_by("sequence").iterator():
        geometry = from_geojson(old.geometry)
        if area.covers(geometry):
            rest = None
        elif old.kind in (Kind.OUTLINE, Kind.REVIEWED) and (geometry & area).area:
            rest = _rounded(geometry - area)
        else:
            continue
        yield Revision(
            shape_id=old.shape_id, version=old.version + 1, kind=old.kind, plane=old.plane, editor=by,
            shape_class_id=old.shape_class_id, geometry=to_geojson(rest) if rest else old.geometry, deleted=not rest,
        )  # fmt: skip
