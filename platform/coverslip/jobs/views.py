from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.jobs.stalls import lacks_worker, stalled
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.embargoes import judges_blind
from coverslip.web.pages import page_of, project_page, user_of

CHILDREN = {
    "parts": Count("id"),
    "parts_done": Count("id", filter=Q(state=State.DONE)),
    "parts_active": Count("id", filter=Q(state__in=ACTIVE)),
    "parts_failed": Count("id", filter=Q(state=State.FAILED)),
}


@require_safe
def jobs(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    shown = visible(user_of(request), Job, admin=True).filter(project=project, parent=None)
    blind = judges_blind(user_of(request), project.pk)
    busy, no_worker = project.jobs.filter(state__in=ACTIVE).exists(), stalled(project.jobs.all())
    _count_children(page := page_of(request, shown))
    return project_page(
        request, project, "jobs/jobs.html", "jobs", page=page, blind=blind, busy=busy, no_worker=no_worker
    )


@require_safe
def job(request: HttpRequest, pk: int) -> HttpResponse:
    _count_children([found := fetch(user_of(request), Job, pk, admin=True)])
    children = visible(user_of(request), Job, admin=True).filter(parent=found)
    unfinished = page_of(request, children.exclude(state=State.DONE).order_by("-state", "-priority", "id"))
    context = {
        "job": found,
        "round_id": found.project.rounds.filter(job=found).values_list("pk", flat=True).first(),
        "page": unfinished,
        "busy": found.active or found.children.filter(state__in=ACTIVE).exists(),
    }
    return project_page(request, found.project, "jobs/job.html", "jobs", no_worker=lacks_worker(found), **context)


def _count_children(jobs: Iterable[Any]) -> None:
    """Gives each the attributes that `CHILDREN` names."""
    by_id = {job.pk: job for job in jobs}
    counted: dict[Any, Any] = {
        row["parent"]: row for row in Job.objects.filter(parent__in=by_id).values("parent").annotate(**CHILDREN)
    }
    for pk, job in by_id.items():
        for name in CHILDREN:
            setattr(job, name, counted[pk][name] if pk in counted else 0)
