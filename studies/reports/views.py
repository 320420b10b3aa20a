from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import project_page, user_of


@require_GET
def upload_page(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    return project_page(request, project, "reports/vote_table_upload.html", "files")
