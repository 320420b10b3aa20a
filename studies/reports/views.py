"""The pages of an uploaded table of votes: the upload, and then its progress, its form or its report."""

from pathlib import PurePath
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.audit.events import record_activity
from coverslip.jobs.models import Job
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import render_project_page, request_user
from studies.reports.vote_table_form import form_context
from studies.reports.vote_table_uploads import fetch_analysis, has_form, report_html, uploaded_analyses

ANALYSES_PER_PAGE = 20


@require_safe
def upload_page(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    return render_project_page(request, project, "reports/vote_table_upload.html", "studies")


@require_safe
def analysis_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    job = fetch_analysis(user, pk)
    if job.active:
        template = "reports/vote_table_waiting.html"
        context: dict[str, Any] = {"no_worker": lacks_worker(job)}
    elif has_form(job):
        template = "reports/vote_table_form.html"
        context = form_context(job)
    else:
        record_activity(user, "viewed results of a vote table", job)
        template = "reports/vote_table_report.html"
        context = {"report": report_html(job)}
    return render_project_page(request, job.project, template, "studies", job=job, title=_title(job), **context)


def analyses_page(request: HttpRequest, project: Project) -> Page[Any]:
    """The uploaded analyses for the list of studies, each with a `name` and whether it `has_form`."""
    jobs = uploaded_analyses(request_user(request), project).select_related("created_by")
    page: Page[Any] = Paginator(jobs, ANALYSES_PER_PAGE).get_page(request.GET.get("tables"))
    for job in page:
        job.name = _title(job)
        job.has_form = has_form(job)
    return page


def _title(job: Job) -> str:
    file_name = PurePath(job.arguments.get("votes", "")).stem
    return str(job.result.get("title") or job.arguments.get("title") or file_name or job.title)
