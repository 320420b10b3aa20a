"""An assignment from its draft to its closing."""

from collections.abc import Sequence

import shapely
from django.db import transaction
from django.db.models import Q, QuerySet
from shapely.geometry.base import BaseGeometry

from annotations.blind.access import HOLDER
from annotations.blind.jobs import COMPARE_OUTLINES, AssignmentArguments
from annotations.blind.models import AssignedSlide, Assignment, AssignmentStage, Layer
from annotations.shapes.editing import fit_to_slide, lock_layer
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision, ShapeKind
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.queue import submit
from coverslip.projects.access import lock, visible
from coverslip.projects.models import Membership, Project, Role
from coverslip.slides.models import Embargo, Exposure, Slide
from coverslip.wording import listed

MIN_PEOPLE = 2


def candidates(project: Project, by: User) -> QuerySet[User]:
    """The people who can be assigned. A site admin who is no member can assign herself."""
    team = Membership.objects.filter(project=project, role__in=[Role.ADMIN, Role.ANNOTATOR]).values("user")
    return User.objects.filter(Q(pk__in=team) | Q(pk=by.pk)).order_by("pk")


@transaction.atomic
def draft_assignment(
    *, project: Project, name: str, people: Sequence[int], classes: Sequence[int], by: User, instructions: str = ""
) -> Assignment:
    if len(set(people)) < MIN_PEOPLE:
        raise CoverslipError("Choose at least two people, so that there is something to compare.")
    if not set(people) <= set(candidates(project, by).values_list("pk", flat=True)):
        raise CoverslipError("Only the project's annotators and admins can be assigned.")
    if not classes or not set(classes) <= set(project.classes.values_list("pk", flat=True)):
        raise CoverslipError("Choose at least one of the project's classes.")
    assignment = project.assignments.create(name=name, instructions=instructions)
    assignment.people.set(people)
    assignment.classes.set(classes)
    record(by, "drafted assignment", assignment, people=sorted(set(people)))
    return assignment


@transaction.atomic
def assign_slides(
    *, assignment: Assignment, slides: Sequence[int], by: User, box: Sequence[float] = (), reviewed: bool = False
) -> None:
    """Add slides whole, a box of each, or each one's reviewed regions. Further areas of a slide join its first."""
    require_stage(assignment, AssignmentStage.DRAFT)
    known = visible(by, Slide).filter(project=assignment.project).in_bulk()
    if box and reviewed:
        raise CoverslipError("Assign either a box or the reviewed regions, not both.")
    if not set(slides) <= known.keys():
        raise CoverslipError("One of the slides is not in this project.")
    for slide in (known[pk] for pk in slides):
        whole = (0, 0, slide.width, slide.height)
        areas: list[BaseGeometry] = _reviewed_regions(slide) if reviewed else [shapely.box(*(box or whole))]
        areas += map(from_geojson, assignment.slides.filter(slide=slide).values_list("area", flat=True))
        area = shapely.union_all([fit_to_slide(each, ShapeKind.REVIEWED, slide) for each in areas])
        assignment.slides.update_or_create(slide=slide, defaults={"area": to_geojson(area)})
    record(by, "assigned slides", assignment, slides=list(slides))


def _reviewed_regions(slide: Slide) -> list[BaseGeometry]:
    regions = Revision.objects.live().filter(slide=slide, kind=ShapeKind.REVIEWED).values_list("geometry", flat=True)
    if not regions:
        raise CoverslipError(f"{slide.name} has no reviewed region. Assign it whole, or open it and assign a view.")
    return [from_geojson(region) for region in regions]


@transaction.atomic
def unassign_slide(*, assigned: AssignedSlide, by: User) -> None:
    require_stage(assigned.assignment, AssignmentStage.DRAFT)
    record(by, "unassigned slide", assigned.assignment, slide=assigned.slide_id)
    assigned.delete()


@transaction.atomic
def discard_draft(*, assignment: Assignment, by: User) -> None:
    require_stage(assignment, AssignmentStage.DRAFT)
    record(by, "discarded assignment", assignment)
    assignment.delete()


@transaction.atomic
def open_assignment(*, assignment: Assignment, by: User) -> None:
    """Give everybody an empty layer on each slide, and take those slides out of their project pages."""
    require_stage(assignment, AssignmentStage.DRAFT)
    people, slides = list(assignment.people.order_by("pk")), list(assignment.slides.all())
    if not slides:
        raise CoverslipError("Add slides or regions first.")
    if gone := [str(each) for each in people if not visible(each, Project).filter(pk=assignment.project_id).exists()]:
        raise CoverslipError(f"{listed(gone)} can no longer annotate in this project. Make a new assignment.")
    on_these = Q(slide__in=assignment.slides.values("slide"))
    seen = {
        *Exposure.objects.filter(on_these).values_list("slide", "user"),
        *Revision.objects.filter(on_these).values_list("slide", "editor").distinct(),
    }
    pairs = [(assigned, user) for assigned in slides for user in people]
    Layer.objects.bulk_create(
        Layer(assigned=assigned, user=user, seen_before=(assigned.slide_id, user.pk) in seen)
        for assigned, user in pairs
    )
    holder = f"{HOLDER}{assignment.pk}"
    Embargo.objects.bulk_create(Embargo(slide_id=each.slide_id, user=user, holder=holder) for each, user in pairs)
    assignment.stage = AssignmentStage.OPEN
    assignment.save()
    record(by, "opened assignment", assignment)


@transaction.atomic
def finish_layer(*, layer: Layer, finished: bool) -> None:
    """Her word that all is outlined, so that the rest of the area counts as nothing. She may still correct it."""
    lock_layer(layer)
    layer.finished = finished
    layer.save(update_fields=["finished"])
    action = "finished blind slide" if finished else "reopened blind slide"
    record(layer.user, action, layer.assigned.assignment, slide=layer.assigned.slide_id)


@transaction.atomic
def close_assignment(*, assignment: Assignment, by: User) -> None:
    """Freeze the layers, give the slides back, and compare what is finished."""
    require_stage(assignment, AssignmentStage.OPEN)
    layers = Layer.objects.filter(assigned__in=assignment.slides.all()).select_for_update(no_key=True)
    unfinished = sum(not layer.finished for layer in layers)
    Embargo.objects.filter(holder=f"{HOLDER}{assignment.pk}").delete()
    title, arguments = f"Compare the outlines of {assignment.name}", AssignmentArguments(assignment=assignment.pk)
    assignment.job = submit(COMPARE_OUTLINES, project=assignment.project, title=title, arguments=arguments, by=by)
    assignment.stage = AssignmentStage.CLOSED
    assignment.save()
    record(by, "closed assignment", assignment, unfinished=unfinished)


def require_stage(assignment: Assignment, stage: AssignmentStage) -> None:
    """Holds for the rest of the transaction."""
    lock(assignment.project)
    assignment.refresh_from_db()
    if assignment.stage != stage:
        now = "still a draft" if assignment.stage == AssignmentStage.DRAFT else assignment.stage
        raise CoverslipError(f"That cannot be done, because the assignment is {now}.")
