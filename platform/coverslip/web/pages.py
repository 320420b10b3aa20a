"""Helpers for the views that render pages."""

from datetime import timedelta
from typing import Any, cast

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from coverslip.accounts.models import User
from coverslip.projects.access import is_admin
from coverslip.projects.models import Project
from coverslip.recency import MAX_CLOCK_SKEW
from coverslip.web.middleware import ARRIVED_AT

ROWS_PER_PAGE = 50
CLOCK_LEEWAY = timedelta(seconds=1)  # a job's end is stamped before it is committed, and by its worker's clock


def request_user(request: HttpRequest) -> User:
    """The signed-in user, in a view that requires one."""
    return cast(User, request.user)


def paginate(request: HttpRequest, rows: QuerySet[Any], size: int = ROWS_PER_PAGE) -> Page[Any]:
    """The page of the rows that the query parameter `page` asks for."""
    return Paginator(rows, size).get_page(request.GET.get("page"))


def render_message(request: HttpRequest, title: str, text: str, status: int = 200) -> HttpResponse:
    return render(request, "message.html", {"title": title, "text": text}, status=status)


def render_project_page(
    request: HttpRequest, project: Project, template: str, tab: str, /, **context: Any
) -> HttpResponse:
    """Render a page inside a project. `tab` is the name of the route that the navigation marks as current."""
    context |= {"project": project, "admin": is_admin(request_user(request), project), "tab": tab}
    # The template runs this query last. If a job has ended since the request arrived, the page may be out of date.
    arrived_at = request.META[ARRIVED_AT]
    just_finished = project.jobs.filter(finished_at__range=(arrived_at - CLOCK_LEEWAY, arrived_at + MAX_CLOCK_SKEW))
    context["overtaken"] = just_finished.exists
    return render(request, template, context)
