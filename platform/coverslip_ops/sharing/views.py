"""The page that starts an export under pseudonyms."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import render_project_page, request_user
from coverslip_ops.sharing.choices import form_context


@require_safe
def sharing_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk, admin=True)
    return render_project_page(request, project, "sharing/sharing.html", "files", **form_context(project, user))
