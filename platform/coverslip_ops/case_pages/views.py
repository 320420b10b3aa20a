"""The page of a case, and its printable report."""

from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotations.notes.threads import threads_of_case
from annotations.teamwork.tasks import has_team
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.projects.access import fetch
from coverslip.projects.models import Case
from coverslip.slides.case_details import may_see_identities
from coverslip.slides.names import shown_name, with_names
from coverslip.web.pages import paginate, render_project_page, request_user
from coverslip_ops.case_pages.figures import measure_case
from coverslip_ops.case_pages.summary import cells_of, verdict_context
from training.assist.jobs import is_busy

MOST_SLIDES_IN_REPORT = 200


@require_safe
@ensure_csrf_cookie
def case_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    case = fetch(user, Case, pk, related="project")
    record_activity(user, "viewed case", case)
    page = paginate(request, _slide_ids(user, case))
    figures = measure_case(user, case)
    return render_project_page(
        request,
        case.project,
        "case_pages/case.html",
        "cases",
        case=case,
        page=page,
        viewer_query=urlencode({"case": with_names(case.reference, user)}),
        **verdict_context(user, case, list(page)),
        cells=cells_of(user, case),
        figures=figures,
        sees_identities=may_see_identities(user, case.project),
        has_team=has_team(case.project),
        busy=is_busy(case.project),
    )


@require_safe
def case_report(request: HttpRequest, pk: int) -> HttpResponse:
    """Paper travels, so it has no private column, and has the notes only if they are asked for."""
    user = request_user(request)
    case = fetch(user, Case, pk, related="project")
    record_activity(user, "exported case report", case)
    slide_ids = list(_slide_ids(user, case))
    threads = threads_of_case(user, case)
    return render_project_page(
        request,
        case.project,
        "case_pages/report.html",
        "cases",
        case=case,
        slide_count=len(slide_ids),
        **verdict_context(user, case, slide_ids[:MOST_SLIDES_IN_REPORT]),
        cells=[cell for cell in cells_of(user, case) if cell.values and not cell.private],
        figures=measure_case(user, case),
        has_notes=threads.exists(),
        threads=threads if request.GET.get("notes") else (),
        now=timezone.now(),
    )


def _slide_ids(user: User, case: Case) -> QuerySet[Any]:
    return case.slides.order_by(shown_name(user), "id").values_list("pk", flat=True)
