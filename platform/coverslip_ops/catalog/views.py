"""The list of projects, and a project's pages other than rounds and the viewer."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from annotations.labels.answers import case_label
from coverslip.audit.events import note
from coverslip.jobs.models import ACTIVE, Job
from coverslip.jobs.stalls import stalled
from coverslip.projects.access import fetch, is_admin, visible
from coverslip.projects.lifecycle import templates
from coverslip.projects.models import Case, Project, ProjectState, Role, Split
from coverslip.slides.exposure import note_exposure
from coverslip.slides.models import Slide
from coverslip.web.pages import page_of, project_page, user_of
from coverslip_ops.catalog.activity import activity_of
from coverslip_ops.catalog.slide_list import FILTERS, NONE, STATES, describe_slides, slide_ids
from studies.design.models import ANSWERED, UNDER_WAY
from studies.reading.voting import readings_of
from training.methods.registry import get_method, plugin_titles
from training.predictions.calls import why_no_negatives
from training.predictions.case_calls import case_calls
from training.predictions.failures import failed_slides
from training.rounds.first_steps import first_steps
from training.splits.locks import cases_in_training
from training.splits.summary import reservation_of
from training.versions.version_comparison import judged_versions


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
        "plugins": plugin_titles(),
        "imports": Job.objects.filter(
            project__state=ProjectState.IMPORTING, created_at__gt=timezone.now() - timedelta(days=1)
        ),
    }
    return render(request, "catalog/projects.html", context)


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
        "catalog/slides.html",
        "slides",
        page=page,
        filters=[(name, choices[name], request.GET.get(name, "")) for name in FILTERS],
        steps=first_steps(project) if is_admin(user_of(request), project) and not request.GET else None,
        first_untouched=next((slide.pk for slide in sorted(page, key=_order_to_annotate)), None),
        judged=judged_versions(project).only("project", "number", "gate").first(),
        labels_suffice=get_method(project.method).scores_slides,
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
    return project_page(request, project, "catalog/cases.html", "cases", **context)
