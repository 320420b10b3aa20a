"""The gallery of objects or images, and the counts of objects."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import project_page, user_of
from training.gallery.api import gallery_source
from training.gallery.source import Order, Show
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.automatic import is_due
from training.rounds.corrections import corrections_since_last_round
from training.rounds.draft_withdrawal import is_withdrawing
from training.rounds.lifecycle import round_before_predictions


@require_safe
@ensure_csrf_cookie
def gallery(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    project = fetch(user, Project, pk)
    # In the order in which one leads to the next, so that no step can pass unseen.
    corrections, running = corrections_since_last_round(project), round_before_predictions(project)
    withdrawing = is_withdrawing(project)
    shelf, newest = gallery_source(project, user), project.versions.only("project", "number", "card").first()
    choices = [asdict(each) for each in shelf.choices()]
    predicting = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE, arguments__version=newest and newest.pk)
    return project_page(
        request,
        project,
        "gallery/gallery.html",
        "gallery",
        setup={
            "projectId": project.pk,
            "choices": choices,
            "noun": shelf.noun,
            "method": newest.card.method if newest else project.method,
        },
        shows=Show.choices,
        orders=Order.choices,
        newest=newest,
        running=running,
        withdrawing=withdrawing,
        last=project.rounds.defer("snapshot", "curves").select_related("job").first(),
        predicting=predicting.count(),
        corrections=corrections,
        due=is_due(project, corrections),
        colleagues=[each.user for each in project.memberships.exclude(user=user).select_related("user")],
    )
