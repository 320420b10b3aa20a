"""The slide viewer's page."""

from itertools import zip_longest
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.blind.access import own_layers
from annotations.blind.models import Assignment, AssignmentStage
from annotations.shapes.viewer_setup import DRAWING_TOOLS, step_context, viewer_settings
from coverslip.audit.events import record_activity
from coverslip.imaging.errors import UnreadableSlide
from coverslip.projects.access import fetch, is_admin, visible
from coverslip.projects.models import Project
from coverslip.slides.models import LABELLED_BLIND, Slide
from coverslip.web.pages import render_project_page, request_user
from coverslip_ops.case_pages.viewer_links import case_links_context
from coverslip_ops.catalog.slide_list import is_list_parameter, slide_ids
from coverslip_ops.work.overview import viewer_work
from training.density.slide_density import RADII
from training.measurements.cell_size import measured_cell_size
from training.methods.registry import get_method

DIGITS = list("123456789")
YES_NO_KEYS = ["Shift+Y", "Shift+X"]
ANSWER_KEY_ROWS = (
    DIGITS,
    [f"Shift+{digit}" for digit in DIGITS],
    [f"Shift+{letter}" for letter in "ABCDEFGHIJKLOPQRSTUW"],
)


def answer_keys(project: Project) -> list[tuple[str, str]]:
    """Each label that a slide can have, with its key. Where the keys run out, the key is empty."""
    count = len(project.answers)
    class_keys = set(project.classes.values_list("key", flat=True))
    keys = _free_key_row(count, class_keys)[:count]
    return list(zip_longest(project.answers, keys, fillvalue=""))


def _free_key_row(count: int, class_keys: set[str]) -> list[str]:
    """The first row of keys that is long enough, and whose first `count` keys no class uses."""
    if count <= len(YES_NO_KEYS):
        return YES_NO_KEYS
    for row in ANSWER_KEY_ROWS:
        if len(row) >= count and class_keys.isdisjoint(row[:count]):
            return row
    return ANSWER_KEY_ROWS[-1]


def _list_navigation(request: HttpRequest, slide: Slide) -> dict[str, Any]:
    """The context for Next and Previous, which follow her own work, or the list of slides that she came from."""
    user = request_user(request)
    order = list(slide_ids(slide.project, user, request.GET))
    if slide.pk not in order:  # her work has just taken it off the filtered list, so put it back in its place
        listed_ids = {slide.pk, *order}
        all_ids = slide_ids(slide.project, user, {"sort": request.GET.get("sort", "")})
        order = [slide_id for slide_id in all_ids if slide_id in listed_ids]
    query = request.GET.copy()
    for name in request.GET:
        if not is_list_parameter(name):
            del query[name]
    work = viewer_work(user, slide, request.GET.get("work", ""))
    return step_context(order, slide.pk) | {"query": query.urlencode(), "work": work}


def _help_settings(slide: Slide) -> dict[str, bool]:
    """Test and calibration cases steer nothing, and get no suggestions."""
    is_held_out = slide.case.split in LABELLED_BLIND
    return {
        "marksObjects": get_method(slide.project.method).annotation_style in ("mark", "count"),
        "hasPreview": bool(settings.ASSISTANT_PORT) and not is_held_out and not slide.project.classes_are_labels,
        "findsSimilar": not is_held_out,
    }


@require_safe
@ensure_csrf_cookie
def viewer(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    # A link to a slide that she is to outline blind, from a colleague or for her unsaved edits, leads to her layer.
    layer = own_layers(user).filter(assigned__slide=pk, assigned__assignment__stage=AssignmentStage.OPEN).first()
    if layer:
        return redirect("layer", layer.pk)
    slide = fetch(user, Slide, pk)
    list_navigation = _list_navigation(request, slide)
    try:
        setup = viewer_settings(slide, slide.reference, user, slide.project.classes.all())
    except UnreadableSlide as error:
        return render_project_page(
            request,
            slide.project,
            "viewer/unreadable_slide.html",
            "slides",
            slide=slide,
            cause=str(error),
            **list_navigation,
        )
    record_activity(user, "viewed slide", slide)
    return render_project_page(
        request,
        slide.project,
        "viewer/viewer.html",
        "viewer",
        slide=slide,
        setup=setup | _help_settings(slide),
        tools=DRAWING_TOOLS,
        **case_links_context(user, slide),
        density_radii=RADII,
        shares_windows=is_admin(user, slide.project),
        answers=answer_keys(slide.project),
        cell=get_method(slide.project.method).cell_size,
        measured_cell_px=measured_cell_size(slide.project, slide),
        drafts=visible(user, Assignment, admin=True).filter(project=slide.project, stage=AssignmentStage.DRAFT),
        **list_navigation,
    )
