"""The gallery's page."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import render_project_page, request_user
from training.gallery.api import gallery_source
from training.gallery.source import Order, Show
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.automatic import is_due
from training.rounds.corrections import corrections_since_last_round
from training.rounds.draft_withdrawal import is_withdrawing
from training.rounds.lifecycle import round_delaying_predictions


@require_safe
@ensure_csrf_cookie
def gallery(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    # Corrections lead to a round, and that to a withdrawal or predictions. Read in this order, no step passes unseen.
    corrections = corrections_since_last_round(project)
    running = round_delaying_predictions(project)
    withdrawing = is_withdrawing(project)
    newest = project.versions.only("project", "number", "card").first()
    newest_id = newest.pk if newest else None
    predicting = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES, arguments__version=newest_id)
    source = gallery_source(project, user)
    choices = [asdict(choice) for choice in source.choices()]
    other_members = project.memberships.exclude(user=user).select_related("user")
    return render_project_page(
        request,
        project,
        "gallery/gallery.html",
        "gallery",
        setup={
            "projectId": project.pk,
            "choices": choices,
            "noun": source.noun,
            "method": newest.card.method if newest else project.method,
        },
        shows=Show.choices,
        orders=Order.choices,
        first_order=source.first_order,
        sample_note=source.sample_note,
        newest=newest,
        running=running,
        withdrawing=withdrawing,
        last=project.rounds.defer("snapshot", "curves").select_related("job").first(),
        predicting=predicting.count(),
        corrections=corrections,
        due=is_due(project, corrections),
        colleagues=[membership.user for membership in other_members],
    )
