from itertools import zip_longest
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.blind.access import own_layers
from annotations.blind.models import Assignment, AssignmentStage
from annotations.shapes.viewer_setup import TOOLS, setup_of, steps
from coverslip.audit.events import note
from coverslip.imaging.reader import UnreadableSlide
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.web.pages import project_page, user_of
from coverslip_ops.catalog.slide_list import FILTERS, slide_ids
from training.measurements.cell_size import measured_cell_size
from training.methods.registry import get_method

DIGITS = list("123456789")
ANSWER_KEYS = (
    DIGITS,
    [f"Shift+{digit}" for digit in DIGITS],
    [f"Shift+{letter}" for letter in "ABCDEFGHIJKLMOPQRSTUW"],
)


def answer_keys(project: Project) -> list[tuple[str, str]]:
    """Each answer about a slide with its key, from the first row of keys that no class uses."""
    count, taken = len(project.answers), set(project.classes.values_list("key", flat=True))
    free = (row for row in ANSWER_KEYS if len(row) >= count and taken.isdisjoint(row[:count]))
    keys = ["Shift+Y", "Shift+X"] if count <= 2 else next(free, ANSWER_KEYS[-1])
    return list(zip_longest(project.answers, keys[:count], fillvalue=""))


def _steps_in_her_list(request: HttpRequest, slide: Slide) -> dict[str, Any]:
    """Next and previous follow the list that she came from, even if her work has just taken this slide off it."""
    user = user_of(request)
    order = list(slide_ids(slide.project, user, request.GET))
    if slide.pk not in order:
        listed = {slide.pk, *order}
        order = [
            each for each in slide_ids(slide.project, user, {"sort": request.GET.get("sort", "")}) if each in listed
        ]
    query = request.GET.copy()
    for name in set(query) - {"q", "sort", *FILTERS}:
        del query[name]
    return steps(order, slide.pk) | {"query": query.urlencode()}


@require_safe
@ensure_csrf_cookie
def viewer(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    # A link to a slide that she is to outline blind, from a colleague or for her unsaved edits, leads to her layer.
    if layer := own_layers(user).filter(assigned__slide=pk, assigned__assignment__stage=AssignmentStage.OPEN).first():
        return redirect("layer", layer.pk)
    slide = fetch(user, Slide, pk)
    around = _steps_in_her_list(request, slide)
    try:
        setup = setup_of(slide, slide.name, user, slide.project.classes.all())
    except UnreadableSlide as error:
        return project_page(
            request, slide.project, "viewer/unreadable_slide.html", "slides", slide=slide, cause=str(error), **around
        )
    note(user, "viewed slide", slide)
    return project_page(
        request,
        slide.project,
        "viewer/viewer.html",
        "viewer",
        slide=slide,
        setup=setup,
        tools=TOOLS,
        answers=answer_keys(slide.project),
        cell=get_method(slide.project.method).cell_size,
        measured_cell_px=measured_cell_size(slide.project, slide),
        drafts=visible(user, Assignment, admin=True).filter(project=slide.project, stage=AssignmentStage.DRAFT),
        **around,
    )
