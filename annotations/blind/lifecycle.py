"""An assignment from its draft to its closing."""

from collections.abc import Sequence
from typing import Any

import shapely
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from shapely.geometry.base import BaseGeometry

from annotations.blind.access import EMBARGO_HOLDER_PREFIX
from annotations.blind.jobs import COMPARE_OUTLINES, AssignmentArguments
from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, Layer
from annotations.shapes.editing import fit_to_slide, lock_layer
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.queue import submit
from coverslip.notifications.models import NotificationKind
from coverslip.notifications.notifying import notify
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import REVIEWER_ROLES, Membership, Project
from coverslip.slides.models import Embargo, Exposure, Slide
from coverslip.wording import listed

MIN_PEOPLE = 2


def assignable_users(project: Project, by: User) -> QuerySet[User]:
    """The people who can be assigned. A site admin who is no member can assign herself."""
    team = Membership.objects.filter(project=project, role__in=REVIEWER_ROLES).values("user")
    return User.objects.filter(Q(pk__in=team) | Q(pk=by.pk)).order_by("pk")


@transaction.atomic
def draft_assignment(
    *, project: Project, name: str, people: Sequence[int], classes: Sequence[int], by: User, **settings: Any
) -> Assignment:
    """`settings` are any of `instructions`, `compares` and `reach_um`."""
    if len(set(people)) < MIN_PEOPLE:
        raise CoverslipError("Choose at least two people, so that there is something to compare.")
    if not set(people) <= set(assignable_users(project, by).values_list("pk", flat=True)):
        raise CoverslipError("Only the project's annotators and admins can be assigned.")
    if not classes or not set(classes) <= set(project.classes.values_list("pk", flat=True)):
        raise CoverslipError("Choose at least one of the project's classes.")
    assignment = project.assignments.create(name=name, **settings)
    assignment.people.set(people)
    assignment.classes.set(classes)
    record_event(by, "drafted assignment", assignment, people=sorted(set(people)))
    return assignment


@transaction.atomic
def assign_slides(
    *,
    assignment: Assignment,
    slides: Sequence[int],
    by: User,
    box: Sequence[float] = (),
    corners: Sequence[float] = (),
    reviewed: bool = False,
) -> None:
    """Add slides whole, a box of each, or each one's reviewed regions. Further areas of a slide join its first."""
    require_stage(assignment, AssignmentStage.DRAFT)
    visible_slides = visible(by, Slide).filter(project=assignment.project).in_bulk()
    if box and corners:
        raise CoverslipError("Assign either a box or four corners, not both.")
    if (box or corners) and reviewed:
        raise CoverslipError("Assign either a box or the fully annotated regions, not both.")
    if not set(slides) <= visible_slides.keys():
        raise CoverslipError("One of the slides is not in this project.")
    for pk in slides:
        slide = visible_slides[pk]
        _add_areas(assignment, slide, _requested_areas(slide, box, corners, reviewed))
    record_event(by, "assigned slides", assignment, slides=list(slides))


def _requested_areas(
    slide: Slide, box: Sequence[float], corners: Sequence[float], reviewed: bool
) -> list[BaseGeometry]:
    if reviewed:
        return _reviewed_regions(slide)
    if corners:
        return [shapely.Polygon(zip(corners[::2], corners[1::2], strict=True))]
    if box:
        x0, y0, x1, y1 = box
        return [shapely.box(x0, y0, x1, y1)]
    return [shapely.box(0, 0, slide.width, slide.height)]


def _add_areas(assignment: Assignment, slide: Slide, new_areas: list[BaseGeometry]) -> None:
    stored = assignment.slides.filter(slide=slide).values_list("area", flat=True)
    areas = [*new_areas, *map(from_geojson, stored)]
    union = shapely.union_all([fit_to_slide(area, ShapeKind.REVIEWED, slide) for area in areas])
    assignment.slides.update_or_create(slide=slide, defaults={"area": to_geojson(union)})


def _reviewed_regions(slide: Slide) -> list[BaseGeometry]:
    regions = Revision.objects.live().filter(slide=slide, kind=ShapeKind.REVIEWED).values_list("geometry", flat=True)
    if not regions:
        raise CoverslipError(
            f"{slide.name} has no fully annotated region. Assign it whole, or open it and assign a view."
        )
    return [from_geojson(region) for region in regions]


@transaction.atomic
def unassign_slide(*, assigned: AssignedSlide, by: User) -> None:
    require_stage(assigned.assignment, AssignmentStage.DRAFT)
    record_event(by, "unassigned slide", assigned.assignment, slide=assigned.slide_id)
    assigned.delete()


@transaction.atomic
def discard_draft(*, assignment: Assignment, by: User) -> None:
    require_stage(assignment, AssignmentStage.DRAFT)
    record_event(by, "discarded assignment", assignment)
    assignment.delete()


@transaction.atomic
def open_assignment(*, assignment: Assignment, by: User) -> None:
    """Give everybody an empty layer on each slide, and take those slides out of their project pages."""
    require_stage(assignment, AssignmentStage.DRAFT)
    people = list(assignment.people.order_by("pk"))
    slides = list(assignment.slides.all())
    if not slides:
        raise CoverslipError("Add slides or regions first.")
    _require_project_access(assignment, people)
    seen = _seen_slides(assignment)
    layers = []
    embargoes = []
    for assigned in slides:
        for user in people:
            layers.append(Layer(assigned=assigned, user=user, seen_before=(assigned.slide_id, user.pk) in seen))
            embargoes.append(Embargo(slide_id=assigned.slide_id, user=user, holder=_embargo_holder(assignment)))
    Layer.objects.bulk_create(layers)
    Embargo.objects.bulk_create(embargoes)
    assignment.stage = AssignmentStage.OPEN
    assignment.save()
    record_event(by, "opened assignment", assignment)
    path = reverse("assignment", args=[assignment.pk])
    notify(people, NotificationKind.TO_OUTLINE, project=assignment.project, path=path, by=by, count=len(slides))


def _require_project_access(assignment: Assignment, people: list[User]) -> None:
    without_access = []
    for user in people:
        if not visible(user, Project).filter(pk=assignment.project_id).exists():
            without_access.append(str(user))
    if without_access:
        raise CoverslipError(f"{listed(without_access)} can no longer annotate in this project. Make a new assignment.")


def _seen_slides(assignment: Assignment) -> set[tuple[int, int | None]]:
    """(slide id, user id) for everybody who has edited one of the slides or seen a prediction of it."""
    slide_ids = assignment.slides.values("slide")
    exposures = Exposure.objects.filter(slide__in=slide_ids).values_list("slide", "user")
    edits = Revision.objects.filter(slide__in=slide_ids).values_list("slide", "editor").distinct()
    return {*exposures, *edits}


def _embargo_holder(assignment: Assignment) -> str:
    return f"{EMBARGO_HOLDER_PREFIX}{assignment.pk}"


@transaction.atomic
def finish_layer(*, layer: Layer, finished: bool) -> None:
    """Mark a layer as fully outlined, so the rest of its area counts as background, or undo that. It stays editable."""
    lock_layer(layer)
    layer.finished = finished
    layer.save(update_fields=["finished"])
    action = "finished blind slide" if finished else "reopened blind slide"
    record_event(layer.user, action, layer.assigned.assignment, slide=layer.assigned.slide_id)


@transaction.atomic
def close_assignment(*, assignment: Assignment, by: User) -> None:
    """Freeze the layers, give the slides back, and compare what is finished."""
    require_stage(assignment, AssignmentStage.OPEN)
    layers = Layer.objects.filter(assigned__in=assignment.slides.all()).select_for_update(no_key=True)
    unfinished = sum(not layer.finished for layer in layers)
    Embargo.objects.filter(holder=_embargo_holder(assignment)).delete()
    assignment.job = submit(
        COMPARE_OUTLINES,
        project=assignment.project,
        title="Compare blind outlines",
        arguments=AssignmentArguments(assignment=assignment.pk),
        by=by,
    )
    assignment.stage = AssignmentStage.CLOSED
    assignment.save()
    record_event(by, "closed assignment", assignment, unfinished=unfinished)


def require_stage(assignment: Assignment, stage: AssignmentStage) -> None:
    """Raise unless the assignment is at this stage. The project's lock keeps it there until the transaction ends."""
    lock_project(assignment.project)
    assignment.refresh_from_db()
    if assignment.stage != stage:
        actual = "still a draft" if assignment.stage == AssignmentStage.DRAFT else assignment.stage
        raise CoverslipError(f"That cannot be done, because the assignment is {actual}.")
