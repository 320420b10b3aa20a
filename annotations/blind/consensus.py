"""Turning a consensus into ordinary shared shapes, which rounds learn from like any others."""

import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from django.conf import settings
from django.db import transaction
from shapely.geometry.base import BaseGeometry

from annotations.blind.comparison import PEOPLE_NEEDED, available_rules
from annotations.blind.jobs import ADOPT_CONSENSUS, AssignmentArguments
from annotations.blind.lifecycle import require_stage
from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, ConsensusRule
from annotations.shapes.editing import append_revisions, lock_slide
from annotations.shapes.geometry import GRID_PX, from_geojson, to_geojson
from annotations.shapes.models import OBJECT_KINDS, Origin, Revision, Shape, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import valid_polygons
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.classes import classes_to_complete
from coverslip.slides.models import Slide
from coverslip.stats.marks import is_box
from coverslip.stats.outlines import SPECK_PX2, Outline
from coverslip.wording import counted


def covers_all_classes(assignment: Assignment) -> bool:
    """Whether every class that a reviewed region speaks for is assigned. Only then does the area become one."""
    return not classes_to_complete(assignment.project).exclude(pk__in=assignment.classes.all()).exists()


@transaction.atomic
def adopt_consensus(*, assignment: Assignment, rule: str, by: User) -> None:
    """Start the job that writes the consensus under `rule` into the shared shapes."""
    require_stage(assignment, AssignmentStage.CLOSED)
    if assignment.rule:
        raise CoverslipError("A consensus has been adopted already. Correct its shapes in the viewer.")
    if not assignment.compared:
        raise CoverslipError("The comparison has not ended yet.")
    if not any(rule in available_rules(assigned) for assigned in assignment.slides.all()):
        rule_name = ConsensusRule(rule).label
        raise CoverslipError(f"{rule_name} needs a slide that at least {PEOPLE_NEEDED[rule]} people finished.")
    assignment.job = submit(
        ADOPT_CONSENSUS,
        project=assignment.project,
        title="Adopt the consensus of blind outlines",
        arguments=AssignmentArguments(assignment=assignment.pk),
        by=by,
    )
    assignment.rule = rule
    assignment.save()
    record_event(by, "adopted consensus", assignment, rule=rule)


def run_adopt_consensus(run: Run, arguments: AssignmentArguments) -> dict[str, Any]:
    assignment = Assignment.objects.get(pk=arguments["assignment"])
    all_slides = assignment.slides.select_related("slide")
    slides = [assigned for assigned in all_slides if assignment.rule in available_rules(assigned)]
    for done, assigned in enumerate(slides):
        run.report(done / len(slides), f"Slide {done + 1} of {len(slides)}")
        if not assigned.adopted:
            _adopt_slide(assigned, run)
    return {"summary": f"Adopted the consensus on {counted(len(slides), 'slide')}."}


def _adopt_slide(assigned: AssignedSlide, run: Run) -> None:
    slide = assigned.slide
    by = run.job.created_by
    outlines, ties = _load_consensus(assigned)
    consensus_revisions = _consensus_revisions(assigned, outlines, ties)
    while not assigned.adopted:
        # Trimming is slow, so it is done before taking the lock, and again if somebody has edited the slide meanwhile.
        slide.refresh_from_db(fields=["edits"])
        revisions = _trim_existing_shapes(assigned, ties, by) + consensus_revisions
        with run.fenced():
            if lock_slide(slide) != slide.edits:
                continue
            changed = _store_revisions(slide, revisions)
            assigned.adopted = True
            assigned.save(update_fields=["adopted"])
            record_event(by, "wrote consensus", slide, shapes=len(consensus_revisions), changed=changed)


def _load_consensus(assigned: AssignedSlide) -> tuple[list[Outline], shapely.STRtree]:
    """The outlines that have a consensus, and the areas where the vote is tied."""
    outlines = []
    ties = []
    patches = assigned.patches.filter(map=assigned.assignment.rule).values_list("geometry", "shape_class")
    for geometry, class_id in patches.iterator():
        if class_id:
            outlines.append((from_geojson(geometry), class_id))
        else:
            ties.append(from_geojson(geometry))
    return outlines, shapely.STRtree(ties)


def _consensus_revisions(assigned: AssignedSlide, outlines: list[Outline], ties: shapely.STRtree) -> list[Revision]:
    """Unsaved new shapes: the agreed outlines and, if all classes were assigned, a reviewed region without the ties."""
    revisions: list[Revision] = []
    for geometry, class_id in outlines:
        if assigned.assignment.matches_objects:
            revisions.append(_consensus_object(assigned.slide, geometry, class_id))
        else:
            revisions += _consensus_pieces(assigned.slide, geometry, ShapeKind.OUTLINE, class_id)
    if covers_all_classes(assigned.assignment):
        reviewed_area = _subtract_ties(from_geojson(assigned.area), ties)
        revisions += _consensus_pieces(assigned.slide, reviewed_area, ShapeKind.REVIEWED, None)
    return revisions


def _consensus_object(slide: Slide, mark: BaseGeometry, class_id: int) -> Revision:
    kind = ShapeKind.OUTLINE if mark.area else ShapeKind.POINT
    if is_box(np.array([mark]))[0]:
        kind = ShapeKind.BOX
    return _first_revision(Shape(id=uuid.uuid4(), slide=slide, origin=Origin.CONSENSUS), mark, kind, class_id)


def _consensus_pieces(slide: Slide, geometry: BaseGeometry, kind: str, class_id: int | None) -> Iterator[Revision]:
    for piece in _storable_pieces(geometry):
        shape = Shape(id=uuid.uuid4(), slide=slide, origin=Origin.CONSENSUS)
        yield _first_revision(shape, piece, kind, class_id)


def _store_revisions(slide: Slide, revisions: list[Revision]) -> int:
    """Save the revisions and their new shapes, with the slide locked. Returns how many existing shapes changed."""
    new_shapes = []
    for revision in revisions:
        if revision.version == 1:
            new_shapes.append(revision.shape)
        else:
            Revision.objects.filter(shape=revision.shape_id, current=True).update(current=False)
    Shape.objects.bulk_create(new_shapes, batch_size=500)
    append_revisions(slide, revisions, slide.edits)
    return len(revisions) - len(new_shapes)


def _trim_existing_shapes(assigned: AssignedSlide, ties: shapely.STRtree, by: User | None) -> list[Revision]:
    """Unsaved revisions that cut back the slide's shared shapes. Their history keeps what they were.

    An earlier outline of an assigned class would overrule the consensus, and any other area would decide the ties.
    """
    assignment = assigned.assignment
    area = from_geojson(assigned.area)
    assigned_class_ids = set(assignment.classes.values_list("pk", flat=True))
    target_class_ids = set(assignment.project.classes.filter(is_target=True).values_list("pk", flat=True))
    replaces_reviewed = covers_all_classes(assignment)
    revisions: list[Revision] = []
    for old in Revision.objects.live().filter(slide=assigned.slide).select_related("shape").order_by("sequence"):
        geometry = from_geojson(old.geometry)
        is_replaced = replaces_reviewed if old.kind == ShapeKind.REVIEWED else old.shape_class_id in assigned_class_ids
        # A box of a class that is no target trains as an area, like an outline.
        is_area_box = old.kind == ShapeKind.BOX and old.shape_class_id not in target_class_ids
        if assignment.matches_objects and old.kind in OBJECT_KINDS:
            if is_replaced and area.intersects(geometry.centroid):  # an object is never cut
                revisions.append(_deletion(old, by))
        elif is_area_box or old.kind in (ShapeKind.OUTLINE, ShapeKind.REVIEWED):
            rest = geometry - area if is_replaced else _subtract_ties(geometry, ties)
            if geometry.area - rest.area >= SPECK_PX2:
                revisions += _shrink(old, rest, by)
        elif is_replaced and area.covers(geometry):
            revisions.append(_deletion(old, by))
    return revisions


def _shrink(old: Revision, rest: BaseGeometry, by: User | None) -> list[Revision]:
    """Revisions that reduce a shape to `rest`. A box becomes an outline, and further pieces become new shapes."""
    pieces = list(_storable_pieces(rest))
    if not pieces:
        return [_deletion(old, by)]
    kind = ShapeKind.OUTLINE if old.kind == ShapeKind.BOX else old.kind
    shrunk = old.successor(by)
    shrunk.kind = kind
    shrunk.geometry = to_geojson(pieces[0])
    revisions = [shrunk]
    for piece in pieces[1:]:
        shape = Shape(
            id=uuid.uuid4(),
            slide_id=old.slide_id,
            author_id=old.shape.author_id,
            origin=old.shape.origin,
            source=old.shape.source,
        )
        revisions.append(_first_revision(shape, piece, kind, old.shape_class_id))
    return revisions


def _deletion(old: Revision, by: User | None) -> Revision:
    revision = old.successor(by)
    revision.deleted = True
    return revision


def _first_revision(shape: Shape, geometry: BaseGeometry, kind: str, class_id: int | None) -> Revision:
    return Revision(shape=shape, version=1, kind=kind, geometry=to_geojson(geometry), shape_class_id=class_id)


def _subtract_ties(geometry: BaseGeometry, ties: shapely.STRtree) -> BaseGeometry:
    touched = ties.geometries[ties.query(geometry, "intersects")]
    return geometry - shapely.union_all(touched)


def _storable_pieces(geometry: BaseGeometry) -> Iterator[BaseGeometry]:
    """The area on the grid of stored shapes, halved until each piece keeps to their limit of vertices."""
    area = shapely.set_precision(shapely.MultiPolygon(valid_polygons(geometry)), GRID_PX)
    if area.is_empty:
        return
    if shapely.get_num_coordinates(area) <= settings.MAX_SHAPE_VERTICES:
        yield area
        return
    x0, y0, x1, y1 = area.bounds
    is_wide = x1 - x0 > y1 - y0
    half = shapely.box(x0, y0, (x0 + x1) / 2, y1) if is_wide else shapely.box(x0, y0, x1, (y0 + y1) / 2)
    yield from _storable_pieces(area & half)
    yield from _storable_pieces(area - half)
