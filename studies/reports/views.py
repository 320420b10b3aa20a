from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET

from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import project_page, user_of


@require_GET
def upload_page(request: HttpRequest, pk: int) -> HttpResponse:
    return project_page(
        request, fetch(user_of(request), Project, pk, admin=True), "reports/vote_table_upload.html", "files"
    )
