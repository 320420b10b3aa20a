from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import project_page, user_of


@require_safe
def files(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    unscaled, promoted = project.slides.filter(mpp=None).count(), project.versions.filter(promoted=True).first()
    versions = project.versions.only("project", "number", "promoted")
    context = {"versions": versions, "unscaled": unscaled, "promoted": promoted, "any_slides": project.slides.exists()}
    return project_page(request, project, "ingest/files.html", "files", **context)
