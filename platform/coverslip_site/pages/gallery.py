"""The gallery of objects or images, and the counts of objects."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip_site.pages.common import page_of, project_page, user_of
from training.automatic import is_due
from training.corrections import corrections_since_last_round
from training.counts import Counts, by_case
from training.gallery.api import shelf_of
from training.gallery.shelf import Order, Show
from training.models import ROUND_JOB
from training.predictions import PREDICT_JOB
from training.starting import round_before_predictions
from training.withdrawal import is_withdrawing


@require_safe
@ensure_csrf_cookie
def gallery(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    project = fetch(user, Project, pk)
    # In the order in which one leads to the next, so that no step can pass unseen.
    corrections, running = corrections_since_last_round(project), round_before_predictions(project)
    withdrawing = is_withdrawing(project)
    shelf, newest = shelf_of(project, user), project.versions.only("project", "number", "card").first()
    choices = [asdict(each) for each in shelf.choices()]
    predicting = project.jobs.filter(kind=PREDICT_JOB, state__in=ACTIVE, arguments__version=newest and newest.pk)
    return project_page(
        request,
        project,
        "gallery",
        setup={
            "projectId": project.pk,
            "choices": choices,
            "noun": shelf.noun,
            "method": newest.card["method"] if newest else project.method,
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


@require_safe
def counts(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    by_slide, model_only = request.GET.get("by") == "slide", bool(request.GET.get("model_only"))
    counted = Counts(project, user_of(request), corrected=not model_only)
    keys = counted.slides.values_list("pk" if by_slide else "case", flat=True)
    page = page_of(request, keys if by_slide else keys.order_by("case__name", "case").distinct())
    tallies = list(counted.of_slides(counted.slides.filter(**{"pk__in" if by_slide else "case__in": list(page)})))
    rows = [(each, counted.numbers(each)) for each in (tallies if by_slide else by_case(tallies))]
    titles = [
        "Total",
        *(each.name for each in counted.targets),
        "experts split",
        *(each.name for each in counted.others),
    ]
    used = [at for at in range(len(titles)) if not at or any(numbers[at] for _, numbers in rows)]
    return project_page(
        request,
        project,
        "counts",
        page=page,
        version=counted.version,
        others=counted.others,
        by_slide=by_slide,
        model_only=model_only,
        titles=[(titles[at], at > len(counted.targets) + 1) for at in used],
        rows=[(each, [numbers[at] for at in used]) for each, numbers in rows],
        busy=project.jobs.filter(kind__in=[PREDICT_JOB, ROUND_JOB], state__in=ACTIVE).exists(),
    )
