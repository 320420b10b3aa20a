from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import render_project_page, request_user


@require_GET
def upload_page(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    return render_project_page(request, project, "reports/vote_table_upload.html", "files")
