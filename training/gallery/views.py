"""The gallery's page."""

from dataclasses import asdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.approval.models import MAX_REMARK_LENGTH
from annotations.shapes.models import Approval
from coverslip.accounts.models import User
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.access import fetch, is_trainee, visible
from coverslip.projects.models import TEAM_ROLES, Project, Role
from coverslip.slides.models import Slide
from coverslip.web.pages import render_project_page, request_user
from training.gallery.api import gallery_source
from training.gallery.shape_tally import classed_shapes
from training.gallery.source import Content, GallerySource, Order, Show
from training.gallery.unapproved import Unapproved, count_unapproved
from training.gallery.work_source import WorkSource
from training.methods.registry import get_method
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.automatic import is_due
from training.rounds.corrections import corrections_since_last_round
from training.rounds.draft_withdrawal import is_withdrawing
from training.rounds.lifecycle import round_delaying_predictions

FILTERS = ("name", "author", "lab", "approval")


@require_safe
@ensure_csrf_cookie
def gallery(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    trainee = is_trainee(user, project.pk)
    unapproved = count_unapproved(visible(user, Slide).filter(project=project), user if trainee else None)
    content = _chosen_content(request, project, unapproved)
    source = gallery_source(project, user, content)
    setup = {
        "projectId": project.pk,
        "content": content,
        "choices": [asdict(choice) for choice in source.choices()],
        "noun": source.noun,
        "method": project.method,
        "reviews": False,
    }
    if isinstance(source, WorkSource):
        has_trainees = bool(unapproved) or project.memberships.filter(role=Role.TRAINEE).exists()
        setup["reviews"] = has_trainees and not trainee
        context = _filter_context(request, source, has_trainees)
    else:
        context = _model_context(project, user, source)
        if context["newest"]:
            setup["method"] = context["newest"].card.method
    context |= {"setup": setup, "contents": _offered_contents(project, content), "unapproved": unapproved}
    return render_project_page(request, project, "gallery/gallery.html", "gallery", trainee=trainee, **context)


def _chosen_content(request: HttpRequest, project: Project, unapproved: list[Unapproved]) -> str:
    """An address with only a filter, such as `?approval=waiting`, opens the kind of work that has something for it."""
    if request.GET.get("of") in Content.values:
        return request.GET["of"]
    for count in unapproved:
        if count.approval == request.GET.get("approval"):
            return count.content
    if any(name in request.GET for name in FILTERS):
        return Content.LABELS if project.classes_are_labels else Content.SHAPES
    return Content.LABELLING if _has_labelling(project) else Content.SHAPES


def _has_labelling(project: Project) -> bool:
    return project.makes_calls or get_method(project.method).names_objects


def _offered_contents(project: Project, chosen: str) -> list[Content]:
    """Somebody who works alone has nobody else's slide labels to look through."""
    has_team = project.memberships.filter(role__in=TEAM_ROLES).count() > 1
    offered = {
        Content.LABELLING: _has_labelling(project),
        Content.SHAPES: not project.classes_are_labels or classed_shapes().filter(slide__project=project).exists(),
        Content.LABELS: project.makes_calls and has_team,
    }
    return [content for content in Content if offered[content] or content == chosen]


def _filter_context(request: HttpRequest, source: WorkSource, has_trainees: bool) -> dict[str, Any]:
    """A filter is offered if it has more than one choice, or the address uses it."""
    authors = source.authors()
    labs = source.labs()
    return {
        "max_remark": MAX_REMARK_LENGTH,
        "names": source.names(),
        "authors": authors if len(authors) > 1 or "author" in request.GET else [],
        "labs": labs if len(labs) > 1 or "lab" in request.GET else [],
        "approvals": Approval.choices if has_trainees or "approval" in request.GET else [],
    }


def _model_context(project: Project, user: User, source: GallerySource) -> dict[str, Any]:
    # Corrections lead to a round, and that to a withdrawal or predictions. Read in this order, no step passes unseen.
    corrections = corrections_since_last_round(project)
    running = round_delaying_predictions(project)
    withdrawing = is_withdrawing(project)
    newest = project.versions.only("project", "number", "card").first()
    newest_id = newest.pk if newest else None
    predicting = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES, arguments__version=newest_id)
    other_members = project.memberships.exclude(user=user).select_related("user")
    return {
        "labelling": True,
        "shows": Show.choices,
        "orders": Order.choices,
        "first_order": source.first_order,
        "sample_note": source.sample_note,
        "newest": newest,
        "running": running,
        "withdrawing": withdrawing,
        "last": project.rounds.defer("snapshot", "curves").select_related("job").first(),
        "predicting": predicting.count(),
        "corrections": corrections,
        "due": is_due(project, corrections),
        "colleagues": [membership.user for membership in other_members],
    }
