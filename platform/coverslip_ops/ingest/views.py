"""The page Import and export."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import render_project_page, request_user


@require_safe
def files(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    return render_project_page(
        request,
        project,
        "ingest/files.html",
        "files",
        unscaled=project.slides.filter(mpp=None).count(),
        promoted=project.versions.filter(promoted=True).first(),
        versions=project.versions.only("project", "number", "promoted"),
        any_slides=project.slides.exists(),
    )
