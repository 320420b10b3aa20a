"""The page Import and export, and the preview of an import."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import ROWS_PER_PAGE, render_project_page, request_user
from coverslip_ops.ingest.preview_api import fetch_own_preview
from coverslip_ops.ingest.preview_page import plan_context, shown_rows
from coverslip_ops.ingest.previews import plan_digest, plan_preview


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
        previews=project.import_previews.filter(created_by=request_user(request)),
        any_slides=project.slides.exists(),
    )


@require_safe
def import_preview(request: HttpRequest, pk: int) -> HttpResponse:
    preview = fetch_own_preview(request_user(request), pk)
    plan = plan_preview(preview)
    page = Paginator(shown_rows(plan, preview.labels_only), ROWS_PER_PAGE).get_page(request.GET.get("page"))
    context = plan_context(preview, plan) | {"preview": preview, "digest": plan_digest(plan), "page": page}
    return render_project_page(request, preview.project, "ingest/preview.html", "files", **context)
