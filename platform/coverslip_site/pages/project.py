"""The list of projects, and a project's pages other than rounds and the viewer."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.db.models import Count, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from annotations.labels import case_label
from coverslip.audit.events import note
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.projects.access import UNSEEN, fetch, is_admin, visible
from coverslip.projects.classes import KEYS
from coverslip.projects.creation import templates
from coverslip.projects.members import open_invitations
from coverslip.projects.models import Case, Project, Role, Split
from coverslip.slides.embargoes import judges_blind
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from coverslip_site.listing import FILTERS, NONE, STATES, describe_slides, slide_ids
from coverslip_site.pages.activity import activity_of, failed_slides, lacks_worker, stalled
from coverslip_site.pages.common import page_of, project_page, user_of
from coverslip_site.pages.first_steps import first_steps
from coverslip_site.pages.reservation import reservation_of
from coverslip_site.pages.standing import judged_versions
from studies.models import ANSWERED, UNDER_WAY
from studies.readings import readings_of
from training.calling import why_no_negatives
from training.case_calls import case_calls
from training.methods.registry import get_method
from training.split_locks import cases_in_training

LOOPBACK = ("localhost", "127.0.0.1", "::1")
CHILDREN = {
    "parts": Count("id"),
    "parts_done": Count("id", filter=Q(state=State.DONE)),
    "parts_active": Count("id", filter=Q(state__in=ACTIVE)),
    "parts_failed": Count("id", filter=Q(state=State.FAILED)),
}


@require_safe
def projects(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    own = visible(user, Slide).filter(project=OuterRef("pk")).order_by().values("project")
    slide_count = Coalesce(Subquery(own.annotate(count=Count("*")).values("count")), 0)
    readings = readings_of(user).filter(reader__study__stage__in=UNDER_WAY).annotate(answered=ANSWERED)
    context = {
        "projects": visible(user, Project).annotate(slide_count=slide_count).order_by("name"),
        "readings": readings.order_by("opens_at"),
        "reading": Project.objects.filter(memberships__user=user, memberships__role=Role.READER),
        "templates": templates(),
        "imports": Job.objects.filter(project__name=UNSEEN, created_at__gt=timezone.now() - timedelta(days=1)),
    }
    return render(request, "pages/projects.html", context)


@require_safe
def slides(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    page = page_of(request, slide_ids(project, user_of(request), request.GET))
    page.object_list = describe_slides(project, user_of(request), list(page))
    note_exposure(user_of(request), (slide.pk for slide in page if slide.call))
    answers = {answer: answer.capitalize() for answer in project.answers}
    choices = {
        "state": STATES,
        "label": answers | {"disputed": "Disputed", NONE: "No label"},
        "call": answers | {"undetermined": "Undetermined", NONE: "No call"},
        "split": dict(Split.choices) | {NONE: "No split yet"},
    }
    promoted = project.versions.filter(promoted=True).first()
    return project_page(
        request,
        project,
        "slides",
        page=page,
        filters=[(name, choices[name], request.GET.get(name, "")) for name in FILTERS],
        steps=first_steps(project) if is_admin(user_of(request), project) and not request.GET else None,
        first_untouched=next((slide.pk for slide in sorted(page, key=_order_to_annotate)), None),
        judged=judged_versions(project).only("project", "number", "gate").first(),
        labels_suffice=get_method(project.method).parts[0].scores_slides,
        any_slides=project.slides.exists(),
        blinded_by=project.studies.filter(stage__in=UNDER_WAY, readers__user=user_of(request)),
        promoted=promoted,
        no_negatives=why_no_negatives(promoted) if promoted else "",
        failed=failed_slides(promoted) if promoted else (),
        activity=activity_of(project, user_of(request)),
        busy=project.jobs.filter(state__in=ACTIVE).exists(),
        no_worker=stalled(project.jobs.all()),
    )


def _order_to_annotate(slide: Any) -> tuple[bool, bool]:
    """Outlines on a test case teach the model nothing."""
    return slide.case.split == Split.TEST, bool(slide.shape_count)


@require_safe
def cases(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    page = page_of(request, visible(user_of(request), Case).filter(project=project).prefetch_related("slides"))
    note(user_of(request), "viewed list", project)
    calls = case_calls((case.pk for case in page), user_of(request))
    rows = [(case, case_label(slide.label for slide in case.slides.all()), calls.get(case.pk)) for case in page]
    context: dict[str, Any] = {"page": page, "rows": rows, "splits": Split.choices}
    if is_admin(user_of(request), project):
        context["reservation"] = reservation_of(project, user_of(request))
        context["in_training"] = cases_in_training(project)
    return project_page(request, project, "cases", **context)


@require_safe
def files(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    unscaled, promoted = project.slides.filter(mpp=None).count(), project.versions.filter(promoted=True).first()
    versions = project.versions.only("project", "number", "promoted")
    context = {"versions": versions, "unscaled": unscaled, "promoted": promoted, "any_slides": project.slides.exists()}
    return project_page(request, project, "files", **context)


@require_safe
def members(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    context: dict[str, Any] = {"members": project.memberships.select_related("user"), "roles": Role.choices}
    context["only_here"] = urlsplit(request.build_absolute_uri()).hostname in LOOPBACK
    return project_page(request, project, "members", invitations=open_invitations().filter(project=project), **context)


@require_safe
def project_settings(request: HttpRequest, pk: int) -> HttpResponse:
    return project_page(request, fetch(user_of(request), Project, pk, admin=True), "settings", keys=KEYS)


@require_safe
def jobs(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    shown = visible(user_of(request), Job, admin=True).filter(project=project, parent=None)
    blind = judges_blind(user_of(request), project.pk)
    busy, no_worker = project.jobs.filter(state__in=ACTIVE).exists(), stalled(project.jobs.all())
    _count_children(page := page_of(request, shown))
    return project_page(request, project, "jobs", page=page, blind=blind, busy=busy, no_worker=no_worker)


@require_safe
def job(request: HttpRequest, pk: int) -> HttpResponse:
    _count_children([found := fetch(user_of(request), Job, pk, admin=True)])
    children = visible(user_of(request), Job, admin=True).filter(parent=found)
    unfinished = page_of(request, children.exclude(state=State.DONE).order_by("-state", "-priority", "id"))
    context = {
        "job": found,
        "round_id": found.project.rounds.filter(job=found).values_list("pk", flat=True).first(),
        "page": unfinished,
        "busy": found.active or found.children.filter(state__in=ACTIVE).exists(),
    }
    return project_page(request, found.project, "job", "jobs", no_worker=lacks_worker(found), **context)


def _count_children(jobs: Iterable[Any]) -> None:
    """Gives each the attributes that `CHILDREN` names."""
    by_id = {job.pk: job for job in jobs}
    counted: dict[Any, Any] = {
        row["parent"]: row for row in Job.objects.filter(parent__in=by_id).values("parent").annotate(**CHILDREN)
    }
    for pk, job in by_id.items():
        for name in CHILDREN:
            setattr(job, name, counted[pk][name] if pk in counted else 0)
