from itertools import zip_longest
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.blind.access import own_layers
from annotations.models import Assignment, Stage
from coverslip.accounts.models import User
from coverslip.audit.events import note
from coverslip.imaging.reader import UnreadableSlide
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project, ShapeClass
from coverslip.projects.serializers import ClassSerializer
from coverslip.slides.models import Slide
from coverslip.slides.tiles import layout_of
from coverslip_site.listing import FILTERS, slide_ids
from coverslip_site.pages.common import project_page, user_of
from training.cells import measured_cell_size
from training.methods.registry import get_method

TOOLS = [
    ("move", "M", "Move and edit"),
    ("polygon", "P", "Polygon: click for vertices, drag for freehand"),
    ("brush", "B", "Brush"),
    ("wand", "W", "Wand"),
    ("eraser", "E", "Eraser"),
    ("rectangle", "R", "Rectangle"),
    ("point", "O", "Point"),
    ("reviewed", "V", "Reviewed region: whatever is not outlined inside is background"),
    ("ruler", "L", "Ruler"),
]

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


def setup_of(slide: Slide, name: str, user: User, classes: QuerySet[ShapeClass]) -> dict[str, Any]:
    return {
        "slide": {"id": slide.pk, "name": name, **layout_of(slide)},
        "projectId": slide.project_id,
        "user": {"id": user.pk, "name": str(user)},
        "classes": ClassSerializer(classes, many=True).data,
    }


def steps(order: list[int], current: int) -> dict[str, Any]:
    place = order.index(current)
    return {
        "place": place + 1,
        "total": len(order),
        "previous": order[place - 1] if place else None,
        "next": order[place + 1] if place + 1 < len(order) else None,
    }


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
    if layer := own_layers(user).filter(assigned__slide=pk, assigned__assignment__stage=Stage.OPEN).first():
        return redirect("layer", layer.pk)
    slide = fetch(user, Slide, pk)
    around = _steps_in_her_list(request, slide)
    try:
        setup = setup_of(slide, slide.name, user, slide.project.classes.all())
    except UnreadableSlide as error:
        return project_page(
            request, slide.project, "unreadable_slide", "slides", slide=slide, cause=str(error), **around
        )
    note(user, "viewed slide", slide)
    return project_page(
        request,
        slide.project,
        "viewer",
        slide=slide,
        setup=setup,
        tools=TOOLS,
        answers=answer_keys(slide.project),
        cell=get_method(slide.project.method).cell_size,
        measured_cell_px=measured_cell_size(slide.project, slide),
        drafts=visible(user, Assignment, admin=True).filter(project=slide.project, stage=Stage.DRAFT),
        **around,
    )
