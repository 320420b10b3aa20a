"""The page that shows two slides side by side, and the one that chooses the second."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.imaging.errors import UnreadableSlide
from coverslip.projects.access import fetch, visible
from coverslip.projects.serializers import ClassSerializer
from coverslip.slides.models import Slide
from coverslip.slides.names import shown_name
from coverslip.slides.tiles import tile_layout
from coverslip.web.pages import paginate, render_message, render_project_page, request_user
from coverslip_ops.case_pages.matches import fetch_pair, stored_match
from coverslip_ops.catalog.slide_list import slide_ids

MOST_IN_MENU = 50


@require_safe
def choose_other(request: HttpRequest, pk: int) -> HttpResponse:
    """Lists the case's other slides. A search, or a case without any, lists the project's."""
    user = request_user(request)
    slide = fetch(user, Slide, pk, related="project")
    siblings = _siblings(user, slide).exclude(pk=slide.pk)
    in_case = "q" not in request.GET and siblings.exists()
    candidates = slide_ids(slide.project, user, {"q": request.GET.get("q", "")}).exclude(pk=slide.pk)
    page = paginate(request, candidates.filter(case=slide.case_id) if in_case else candidates)
    slides = Slide.objects.select_related("case").in_bulk(list(page))
    page.object_list = [slides[pk] for pk in page if pk in slides]
    record_activity(user, "viewed list", slide.project)
    context = {"slide": slide, "page": page, "in_case": in_case}
    return render_project_page(request, slide.project, "case_pages/choose_other.html", "slides", **context)


@require_safe
@ensure_csrf_cookie
def side_by_side(request: HttpRequest, pk: int, other: int) -> HttpResponse:
    user = request_user(request)
    left, right = fetch_pair(user, pk, other)
    layouts = []
    for slide in (left, right):
        try:
            layouts.append({"id": slide.pk, **tile_layout(slide)})
        except UnreadableSlide:
            text = f"The file of {slide.reference} cannot be read. Open the slide by itself to see why."
            return render_message(request, "This slide cannot be shown", text)
    record_activity(user, "viewed slide", left, right)
    setup = {
        "slides": layouts,
        "match": stored_match(left, right),
        "classes": ClassSerializer(left.project.classes.all(), many=True).data,
    }
    panes = [_pane("left", left, right, user), _pane("right", right, left, user)]
    context = {"setup": setup, "panes": panes, "left": left, "right": right}
    return render_project_page(request, left.project, "case_pages/side_by_side.html", "slides", **context)


def _pane(side: str, slide: Slide, other: Slide, user: User) -> dict[str, Any]:
    """Its menu has the slides of its own case."""
    choices = list(_siblings(user, slide).exclude(pk=other.pk)[:MOST_IN_MENU])
    if slide not in choices:
        choices.append(slide)
    return {"side": side, "slide": slide, "other": other, "choices": choices}


def _siblings(user: User, slide: Slide) -> QuerySet[Slide]:
    return visible(user, Slide).filter(case=slide.case_id).order_by(shown_name(user), "id")
