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

from annotations.blind.access import assignments_of, compared_slides, own_layer, own_layers
from annotations.blind.agreement import agreement_of, disputed_share, progress_of
from annotations.blind.comparison import rules_for, tally_of
from annotations.blind.consensus import covers_targets
from annotations.blind.lifecycle import candidates
from annotations.blind.models import DIFFERENCES, AssignedSlide, Assignment, AssignmentStage, Rule
from annotations.shapes.geometry import from_geojson
from annotations.shapes.viewer_setup import TOOLS, setup_of, steps
from coverslip.accounts.models import User
from coverslip.audit.events import note
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.slides.search import slides_matching
from coverslip.web.pages import page_of, project_page, user_of
from coverslip.wording import counted

OUTLINING_TOOLS = [tool for tool in TOOLS if tool[0] not in ("rectangle", "point", "reviewed")]


@require_safe
def assignments(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    project = fetch(user, Project, pk)
    rows = assignments_of(user).filter(project=project).prefetch_related("people").order_by("-id")
    page = page_of(request, rows.annotate(slide_count=Count("slides")))
    to_do = own_layers(user).filter(finished=False, assigned__assignment__stage=AssignmentStage.OPEN)
    left = dict(to_do.values_list("assigned__assignment").annotate(Count("id")).order_by())
    listed = [(each, left.get(each.pk)) for each in page]
    return project_page(
        request,
        project,
        "blind/assignments.html",
        "assignments",
        page=page,
        rows=listed,
        people=candidates(project, user),
    )


@require_safe
def one_assignment(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    assignment = get_object_or_404(assignments_of(user).select_related("job"), pk=pk)
    total = assignment.slides.count()
    context: dict[str, Any] = {"assignment": assignment, "total": total, "progress": progress_of(assignment)}
    if assignment.stage == AssignmentStage.DRAFT:
        context |= _draft(request, assignment)
    elif assignment.stage == AssignmentStage.OPEN:
        layers = list(own_layers(user).filter(assigned__assignment=assignment))
        context |= {
            "layers": layers,
            "next": next((layer for layer in layers if not layer.finished), None),
            "hidden": total - len(layers) if user in assignment.people.all() else 0,
            "unfinished": sum(total - each.finished for each in context["progress"]),
        }
    elif assignment.compared:
        context |= _results(user, assignment, total)
    no_worker = lacks_worker(assignment.job)
    return project_page(
        request, assignment.project, "blind/assignment.html", "assignments", no_worker=no_worker, **context
    )


def _draft(request: HttpRequest, assignment: Assignment) -> dict[str, Any]:
    user = user_of(request)
    others = visible(user, Slide).filter(project=assignment.project).exclude(pk__in=assignment.slides.values("slide"))
    found = others.filter(slides_matching(request.GET.get("q", "")))
    chosen = visible(user, AssignedSlide).filter(assignment=assignment).select_related("slide")
    return {
        "chosen": [(each, _extent(each)) for each in chosen],
        "page": page_of(request, found.select_related("case")),
    }


def _results(user: User, assignment: Assignment, total: int) -> dict[str, Any]:
    places = Count("patches", filter=Q(patches__map=DIFFERENCES))
    slides = list(compared_slides(user).filter(assignment=assignment).annotate(places=places).order_by("id"))
    by_class = groupby(agreement_of(assignment, slides), lambda row: row.shape_class)
    usable = Counter(rule for each in assignment.slides.all() for rule in rules_for(each))
    return {
        "agreement": [(together, pairs) for _, (together, *pairs) in by_class],
        "rows": [(each, _extent(each), rules_for(each), disputed_share(each)) for each in slides],
        "hidden": total - len(slides),
        "slides_by_rule": dict(usable),
        "covers_targets": covers_targets(assignment),
    }


def _extent(assigned: AssignedSlide) -> str:
    area, slide = from_geojson(assigned.area), assigned.slide
    if area.area == slide.width * slide.height:
        return "Whole slide"
    size = f"{area.area * slide.mpp**2 / 1e6:.3g} mm²" if slide.mpp else f"{area.area:,.0f} px²"
    return f"{counted(len(shapely.get_parts(area)), 'region')}, {size}"


@require_safe
@ensure_csrf_cookie
def blind_viewer(request: HttpRequest, pk: int) -> HttpResponse:
    """It goes by number, as a file's name may give the diagnosis away."""
    user = user_of(request)
    layer = own_layer(user, pk)
    slide, assignment = layer.assigned.slide, layer.assigned.assignment
    if assignment.stage != AssignmentStage.OPEN:
        return redirect("assignment", assignment.pk)
    note(user, "viewed slide", slide)
    layers = list(own_layers(user).filter(assigned__assignment=assignment))
    place = layers.index(layer)
    then = next((each for each in layers[place + 1 :] + layers[:place] if not each.finished), None)
    return project_page(
        request,
        assignment.project,
        "blind/blind_viewer.html",
        "blind_viewer",
        assignment=assignment,
        layer=layer,
        then=then,
        tools=OUTLINING_TOOLS,
        setup=setup_of(slide, "", user, assignment.classes.all()) | {"layerId": pk, "area": layer.assigned.area},
        **steps([each.pk for each in layers], pk),
    )


@require_safe
def differences(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    assigned = get_object_or_404(compared_slides(user), pk=pk)
    slide, assignment = assigned.slide, assigned.assignment
    if not (rules := rules_for(assigned)):
        raise Http404
    note(user, "viewed slide", slide)
    names = User.objects.in_bulk(people := tally_of(assigned)[0])
    setup = setup_of(slide, slide.name, user, assignment.classes.all())
    setup |= {
        "assignedId": pk,
        "area": assigned.area,
        "people": [{"id": each, "name": str(names[each])} for each in people],
    }
    siblings = [each for each in compared_slides(user).filter(assignment=assignment) if rules_for(each)]
    return project_page(
        request,
        assignment.project,
        "blind/differences.html",
        "differences",
        assignment=assignment,
        slide=slide,
        rules=[Rule(rule) for rule in rules],
        setup=setup,
        **steps([each.pk for each in siblings], pk),
    )
