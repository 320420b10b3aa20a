"""The page of a case."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.audit.events import record_activity
from coverslip.projects.access import fetch
from coverslip.projects.models import Case
from coverslip.web.pages import paginate, render_project_page, request_user


@require_safe
def case_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    case = fetch(user, Case, pk, related="project")
    record_activity(user, "viewed case", case)
    page = paginate(request, case.slides.all())
    return render_project_page(request, case.project, "case_pages/case.html", "cases", case=case, page=page)
