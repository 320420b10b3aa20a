"""The page of the team's progress."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from annotations.teamwork.progress import lab_progress, person_progress, stuck_slides, total_progress
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import ROWS_PER_PAGE, render_project_page, request_user


@require_safe
def team_progress(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk, admin=True)
    labs = lab_progress(project, user)
    return render_project_page(
        request,
        project,
        "teamwork/progress.html",
        "progress",
        total=total_progress(project, user),
        people=person_progress(project, user),
        stuck=stuck_slides(project, user),
        names_labs=any(row.lab for row in labs),
        page=Paginator(labs, ROWS_PER_PAGE).get_page(request.GET.get("page")),
    )
