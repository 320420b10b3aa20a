"""The pages that list projects, a project's slides and its cases."""

import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.text import capfirst
from django.views.decorators.http import require_safe

from annotations.blind.waiting import waiting_work
from annotations.labels.answers import case_label
from annotations.teamwork.list_filters import task_menus
from annotations.teamwork.tasks import has_tasks, has_team, has_unapproved
from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.jobs.models import Job
from coverslip.jobs.stalls import any_stalled
from coverslip.projects.access import fetch, is_admin, visible
from coverslip.projects.models import Case, Project, ProjectState, Role, Split
from coverslip.recency import recent
from coverslip.slides.case_details import details_by_case
from coverslip.slides.detail_filters import filter_form_context
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.pages import paginate, render_project_page, request_user
from coverslip_ops.catalog.activity import project_activity
from coverslip_ops.catalog.case_list import listed_cases
from coverslip_ops.catalog.slide_list import NONE, STATES, is_list_parameter, load_slides_with_status, slide_ids
from coverslip_ops.work.overview import own_work
from studies.design.models import ANSWERED, UNDER_WAY
from studies.reading.voting import visible_readings
from training.assist.jobs import is_busy
from training.methods.calls.rule import UNDETERMINED, is_screening_task
from training.methods.registry import get_method
from training.predictions.calls import explain_no_negatives
from training.predictions.case_calls import case_calls
from training.predictions.failures import failed_slide_ids
from training.rounds.first_steps import first_steps
from training.splits.locks import cases_in_training
from training.splits.summary import summarise_reservation
from training.versions.version_comparison import is_passed_over, judged_versions

SPLIT_MENU = {"": "Any split"} | dict(Split.choices) | {NONE: "No split yet"}


@require_safe
def projects(request: HttpRequest) -> HttpResponse:
    user = request_user(request)
    project_slides = visible(user, Slide).filter(project=OuterRef("pk")).order_by().values("project")
    slide_count = Coalesce(Subquery(project_slides.annotate(count=Count("*")).values("count")), 0)
    readings = visible_readings(user).filter(reader__study__stage__in=UNDER_WAY).annotate(answered=ANSWERED)
    context = {
        "projects": visible(user, Project).annotate(slide_count=slide_count).order_by("name"),
        "readings": readings.order_by("opens_at"),
        "reading": Project.objects.filter(memberships__user=user, memberships__role=Role.READER),
        "unconfirmed": User.objects.filter(unconfirmed=True).count() if user.is_superuser else 0,
        "outlining": waiting_work(user),
        "work": own_work(user),
        "imports": Job.objects.filter(recent("created_at", timedelta(days=1)), project__state=ProjectState.IMPORTING),
    }
    return render(request, "catalog/projects.html", context)


@require_safe
def slides(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    page = paginate(request, slide_ids(project, user, request.GET))
    page.object_list = load_slides_with_status(project, user, list(page))
    record_exposure(user, (slide.pk for slide in page if slide.call))
    promoted = project.versions.filter(promoted=True).first()
    judged = judged_versions(project).only("project", "number", "gate", "created_at").first()
    shows_first_steps = is_admin(user, project) and not request.GET
    next_to_annotate = min(page, key=_annotation_order, default=None)
    return render_project_page(
        request,
        project,
        "catalog/slides.html",
        "slides",
        page=page,
        open_case_ids=_open_case_ids(user, page),
        filters=_filter_menus(request, project),
        shows_owners=has_team(project) if is_admin(user, project) else has_tasks(project),
        unapproved=set(project.slides.filter(has_unapproved(project)).values_list("pk", flat=True)),
        filter_query=_filter_query(request),
        **filter_form_context(user, project, request.GET),
        steps=first_steps(project) if shows_first_steps else None,
        first_untouched=next_to_annotate.pk if next_to_annotate else None,
        judged=judged,
        passed_over=judged and is_passed_over(judged, promoted),
        labels_suffice=get_method(project.method).scores_slides,
        any_slides=project.slides.exists(),
        blinded_by=project.studies.filter(stage__in=UNDER_WAY, readers__user=user),
        outlining=waiting_work(user, project),
        promoted=promoted,
        no_negatives=explain_no_negatives(promoted) if promoted else "",
        failed=failed_slide_ids(promoted) if promoted else (),
        activity=project_activity(project, user),
        busy=is_busy(project),
        no_worker=any_stalled(project.jobs.all()),
    )


def _filter_menus(request: HttpRequest, project: Project) -> list[tuple[str, dict[str, Any], str]]:
    """Each filter's name, its choices, and the one that is selected."""
    answers = {answer: capfirst(answer) for answer in project.answers}
    choices: dict[str, dict[str, Any]] = {"state": {"": "Any state"} | STATES}
    if project.makes_calls:
        choices["label"] = {"": "Any label"} | answers | {"disputed": "Disputed", NONE: "No label"}
    if is_screening_task(project.answers):
        choices["call"] = {"": "Any call"} | answers | {UNDETERMINED: "Undetermined", NONE: "No call"}
    elif project.makes_calls:
        choices["call"] = {"": "Any label by the model"} | answers | {UNDETERMINED: "Not judged", NONE: "None yet"}
    choices["split"] = SPLIT_MENU
    choices |= task_menus(project, request_user(request), request.GET)
    return [(name, menu, request.GET.get(name, "")) for name, menu in choices.items()]


def _filter_query(request: HttpRequest) -> str:
    """The part of the query that decides which slides are listed."""
    filters = {name: value for name, value in request.GET.items() if value and is_list_parameter(name)}
    filters.pop("sort", None)
    return urlencode(filters)


def _open_case_ids(user: User, slides: Iterable[Slide]) -> set[int]:
    """A case is closed to her while she judges any of its slides blind."""
    open_cases = visible(user, Case).filter(pk__in=[slide.case_id for slide in slides])
    return set(open_cases.values_list("pk", flat=True))


def _annotation_order(slide: Any) -> tuple[bool, bool]:
    """Slides without shapes come first, and test cases last, since their outlines teach the model nothing."""
    return slide.case.split == Split.TEST, bool(slide.shape_count)


@require_safe
def cases(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    page = paginate(request, listed_cases(project, user, request.GET).prefetch_related("slides"))
    record_activity(user, "viewed list", project)
    calls = case_calls((case.pk for case in page), user) if project.makes_calls else {}
    details = details_by_case(user, project, (case.pk for case in page))
    rows = []
    for case in page:
        label = case_label(slide.label for slide in case.slides.all())
        rows.append((case, label, calls.get(case.pk), details.get(case.pk, [])))
    context: dict[str, Any] = {"page": page, "rows": rows, "splits": Split.choices, "any_details": bool(details)}
    context["split_menu"] = SPLIT_MENU
    context |= filter_form_context(user, project, request.GET)
    if is_admin(user, project):
        context["reservation"] = summarise_reservation(project, user)
        context["seen_splits"] = json.dumps({case.pk: case.split for case in page})
        context["in_training"] = cases_in_training(project)
    return render_project_page(request, project, "catalog/cases.html", "cases", **context)
