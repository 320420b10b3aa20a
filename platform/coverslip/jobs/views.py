"""The pages of a project's jobs and of one job."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.jobs.stalls import any_stalled, lacks_worker
from coverslip.projects.access import fetch, visible
from coverslip.projects.models import Project
from coverslip.slides.embargoes import judges_blind
from coverslip.web.pages import paginate, render_project_page, request_user

CHILD_COUNTS = {
    "parts": Count("id"),
    "parts_done": Count("id", filter=Q(state=JobState.DONE)),
    "parts_active": Count("id", filter=Q(state__in=ACTIVE_STATES)),
    "parts_failed": Count("id", filter=Q(state=JobState.FAILED)),
}


@require_safe
def job_list(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk, admin=True)
    top_level_jobs = visible(user, Job, admin=True).filter(project=project, parent=None)
    blind = judges_blind(user, project.pk)
    busy = project.jobs.filter(state__in=ACTIVE_STATES).exists()
    no_worker = any_stalled(project.jobs.all())
    page = paginate(request, top_level_jobs)
    _add_child_counts(page)
    return render_project_page(
        request, project, "jobs/jobs.html", "jobs", page=page, blind=blind, busy=busy, no_worker=no_worker
    )


@require_safe
def job_detail(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    job = fetch(user, Job, pk, admin=True)
    _add_child_counts([job])
    unfinished_children = visible(user, Job, admin=True).filter(parent=job).exclude(state=JobState.DONE)
    return render_project_page(
        request,
        job.project,
        "jobs/job.html",
        "jobs",
        job=job,
        page=paginate(request, unfinished_children.order_by("-state", "-priority", "id")),
        round_id=job.project.rounds.filter(job=job).values_list("pk", flat=True).first(),
        busy=job.active or job.children.filter(state__in=ACTIVE_STATES).exists(),
        no_worker=lacks_worker(job),
    )


def _add_child_counts(jobs: Iterable[Job]) -> None:
    """Set the attributes that `CHILD_COUNTS` names on each job, with one query."""
    jobs_by_id = {job.pk: job for job in jobs}
    rows = Job.objects.filter(parent__in=jobs_by_id).values("parent").annotate(**CHILD_COUNTS)
    counts_by_id: dict[Any, Any] = {row["parent"]: row for row in rows}
    for job_id, job in jobs_by_id.items():
        counts = counts_by_id.get(job_id, {})
        for name in CHILD_COUNTS:
            setattr(job, name, counts.get(name, 0))
