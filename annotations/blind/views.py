"""Blind outlining: the list, one assignment, a person's layer, and the map of differences."""

from collections import Counter
from itertools import groupby
from typing import Any

import shapely
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.blind.access import compared_slides, fetch_own_layer, own_layers, visible_assignments
from annotations.blind.agreement import (
    PairAgreement,
    PersonProgress,
    disputed_share,
    pairwise_agreement,
    progress_by_person,
)
from annotations.blind.comparison import available_rules, compared_user_ids
from annotations.blind.consensus import covers_all_classes
from annotations.blind.lifecycle import assignable_users
from annotations.blind.models import DIFFERENCES, AssignedSlide, Assignment, AssignmentStage, ConsensusRule, Layer
from annotations.blind.waiting import waiting_work
from annotations.shapes.geometry import from_geojson
from annotations.shapes.viewer_setup import DRAWING_TOOLS, step_context, viewer_settings
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.projects.classes import classes_to_complete
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.search import slides_matching
from coverslip.web.pages import paginate, render_project_page, request_user
from coverslip.wording import counted

OUTLINING_TOOLS = ("move", "polygon", "brush", "wand", "click", "eraser", "ruler")
MARKING_TOOLS = (*OUTLINING_TOOLS, "rectangle", "point")


@require_safe
def assignment_list(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    assignments = visible_assignments(user).filter(project=project).prefetch_related("people").order_by("-id")
    page = paginate(request, assignments.annotate(slide_count=Count("slides")))
    slides_left = {work.assignment.pk: work.slides_left for work in waiting_work(user, project)}
    return render_project_page(
        request,
        project,
        "blind/assignments.html",
        "assignments",
        page=page,
        rows=[(assignment, slides_left.get(assignment.pk)) for assignment in page],
        people=assignable_users(project, user),
        usual_classes=classes_to_complete(project),
    )


@require_safe
def assignment_detail(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    assignment = get_object_or_404(visible_assignments(user).select_related("job"), pk=pk)
    total = assignment.slides.count()
    progress = progress_by_person(assignment)
    context: dict[str, Any] = {"assignment": assignment, "total": total, "progress": progress}
    if assignment.stage == AssignmentStage.DRAFT:
        context |= _draft_context(request, assignment)
    elif assignment.stage == AssignmentStage.OPEN:
        context |= _open_context(user, assignment, total, progress)
    elif assignment.compared:
        context |= _results_context(user, assignment, total)
    context["no_worker"] = lacks_worker(assignment.job)
    return render_project_page(request, assignment.project, "blind/assignment.html", "assignments", **context)


def _draft_context(request: HttpRequest, assignment: Assignment) -> dict[str, Any]:
    user = request_user(request)
    slides = visible(user, Slide).filter(project=assignment.project)
    unassigned = slides.exclude(pk__in=assignment.slides.values("slide"))
    matches = unassigned.filter(slides_matching(request.GET.get("q", ""), user))
    chosen = visible(user, AssignedSlide).filter(assignment=assignment).select_related("slide")
    return {
        "chosen": [(assigned, _describe_area(assigned)) for assigned in chosen],
        "page": paginate(request, matches.select_related("case")),
    }


def _open_context(user: User, assignment: Assignment, total: int, progress: list[PersonProgress]) -> dict[str, Any]:
    layers = list(own_layers(user).filter(assigned__assignment=assignment))
    takes_part = user in assignment.people.all()
    return {
        "layers": layers,
        "next": _first_unfinished(layers),
        "hidden": total - len(layers) if takes_part else 0,
        "unfinished": sum(total - person.finished for person in progress),
    }


def _results_context(user: User, assignment: Assignment, total: int) -> dict[str, Any]:
    difference_count = Count("patches", filter=Q(patches__map=DIFFERENCES))
    compared = compared_slides(user).filter(assignment=assignment)
    slides = list(compared.annotate(places=difference_count).order_by("id"))
    rows = []
    for assigned in slides:
        rows.append((assigned, _describe_area(assigned), available_rules(assigned), disputed_share(assigned)))
    return {
        "agreement": _group_by_class(pairwise_agreement(assignment, slides)),
        "rows": rows,
        "hidden": total - len(slides),
        "slides_by_rule": _count_slides_by_rule(assignment),
        "usual_classes": classes_to_complete(assignment.project),
        "covers_all_classes": covers_all_classes(assignment),
    }


def _group_by_class(agreement: list[PairAgreement]) -> list[tuple[PairAgreement, list[PairAgreement]]]:
    """For each class, the row of all pairs together and the rows of the single pairs."""
    groups = []
    for _, class_rows in groupby(agreement, key=lambda row: row.shape_class):
        all_pairs, *single_pairs = class_rows
        groups.append((all_pairs, single_pairs))
    return groups


def _count_slides_by_rule(assignment: Assignment) -> dict[str, int]:
    counts = Counter[str]()
    for assigned in assignment.slides.all():
        counts.update(available_rules(assigned))
    return dict(counts)


def _first_unfinished(layers: list[Layer]) -> Layer | None:
    return next((layer for layer in layers if not layer.finished), None)


def _describe_area(assigned: AssignedSlide) -> str:
    area = from_geojson(assigned.area)
    slide = assigned.slide
    if area.area == slide.width * slide.height:
        return "Whole slide"
    size = f"{area.area * slide.mpp**2 / 1e6:.3g} mm²" if slide.mpp else f"{area.area:,.0f} px²"
    return f"{counted(len(shapely.get_parts(area)), 'region')}, {size}"


@require_safe
@ensure_csrf_cookie
def blind_viewer(request: HttpRequest, pk: int) -> HttpResponse:
    """The page on which a person outlines in her layer. It hides the slide's name, which may tell the diagnosis."""
    user = request_user(request)
    layer = fetch_own_layer(user, pk)
    slide = layer.assigned.slide
    assignment = layer.assigned.assignment
    if assignment.stage != AssignmentStage.OPEN:
        return redirect("assignment", assignment.pk)
    record_activity(user, "viewed slide", slide)
    layers = list(own_layers(user).filter(assigned__assignment=assignment))
    layer_ids = [sibling.pk for sibling in layers]
    place = layers.index(layer)
    setup = viewer_settings(slide, "", user, assignment.classes.all())
    setup |= {"layerId": pk, "area": layer.assigned.area, "marksObjects": assignment.matches_objects}
    tool_names = MARKING_TOOLS if assignment.matches_objects else OUTLINING_TOOLS
    return render_project_page(
        request,
        assignment.project,
        "blind/blind_viewer.html",
        "blind_viewer",
        assignment=assignment,
        layer=layer,
        then=_first_unfinished(layers[place + 1 :] + layers[:place]),
        tools=[tool for tool in DRAWING_TOOLS if tool[0] in tool_names],
        setup=setup,
        **step_context(layer_ids, pk),
    )


@require_safe
def differences(request: HttpRequest, pk: int) -> HttpResponse:
    """The page that shows where people's outlines of one slide differ, and their consensus."""
    user = request_user(request)
    assigned = get_object_or_404(compared_slides(user), pk=pk)
    slide = assigned.slide
    assignment = assigned.assignment
    rules = available_rules(assigned)
    if not rules:
        raise Http404
    record_activity(user, "viewed slide", slide)
    setup = viewer_settings(slide, slide.reference, user, assignment.classes.all())
    setup |= {"assignedId": pk, "area": assigned.area, "people": _compared_people(assigned)}
    setup["marksObjects"] = assignment.matches_objects
    siblings = compared_slides(user).filter(assignment=assignment)
    sibling_ids = [sibling.pk for sibling in siblings if available_rules(sibling)]
    return render_project_page(
        request,
        assignment.project,
        "blind/differences.html",
        "differences",
        assignment=assignment,
        slide=slide,
        rules=[ConsensusRule(rule) for rule in rules],
        setup=setup,
        **step_context(sibling_ids, pk),
    )


def _compared_people(assigned: AssignedSlide) -> list[dict[str, Any]]:
    user_ids = compared_user_ids(assigned)
    users = User.objects.in_bulk(user_ids)
    return [{"id": user_id, "name": str(users[user_id])} for user_id in user_ids]
