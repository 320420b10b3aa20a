"""The pages with the tables of measurements and of counts."""

from itertools import compress
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.jobs.stalls import any_stalled
from coverslip.projects.access import fetch
from coverslip.projects.models import Project, ShapeClass
from coverslip.web.pages import paginate, render_project_page, request_user
from training.measurements.choices import classes_to_measure_inside, ratio_of
from training.measurements.counts import CountRow, Counts, sum_by_case
from training.measurements.filling import request_measuring, totals_at_hand
from training.measurements.measurer import Measurer
from training.measurements.page import plot_context, table_context
from training.measurements.table import MeasurementTable
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.jobs import ROUND


@require_safe
def measurements_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    inside_ids = _ids(request, "inside")
    measurer = Measurer(project, user, fetch(user, ShapeClass, inside_ids[0]) if inside_ids else None)
    ratio_context = _ratio_context(request, measurer)
    ratios = [ratio_context["ratio"]] if "ratio" in ratio_context else []
    subjects = measurer.subjects(measurer.slides)
    table = MeasurementTable(measurer, subjects, totals_at_hand(measurer, subjects), ratios)
    job = request_measuring(measurer) if table.waiting else None
    download = {"by": "case" if request.GET.get("by") == "case" else "slide", "inside": inside_ids[:1]}
    if ratios:
        download |= {side: ratio_context[side] for side in ("numerator", "denominator")}
    return render_project_page(
        request,
        project,
        "measurements/measurements.html",
        "measurements",
        **table_context(table, request.GET),
        **plot_context(table, request.GET),
        **ratio_context,
        version=measurer.version,
        inside=measurer.inside,
        inside_choices=classes_to_measure_inside(project, user),
        job=job,
        slide_count=len(subjects),
        measured=len(subjects) - table.waiting,
        no_worker=job and any_stalled(project.jobs.filter(pk=job.pk)),
        busy=(job and job.active) or _is_predicting(project) or _is_predicting((measurer.host or measurer).project),
        download_query=urlencode(download, doseq=True),
    )


def _ids(request: HttpRequest, name: str) -> list[int]:
    return [int(text) for text in request.GET.getlist(name) if text.isdecimal() and len(text) < 18]


def _ratio_context(request: HttpRequest, measurer: Measurer) -> dict[str, Any]:
    numerator = _ids(request, "numerator")
    denominator = _ids(request, "denominator")
    choices = [measured for measured in measurer.classes if measured.is_found or measured.is_learnt]
    context: dict[str, Any] = {"numerator": numerator, "denominator": denominator, "ratio_choices": choices}
    if numerator or denominator:
        try:
            context["ratio"] = ratio_of(measurer.classes, numerator, denominator)
        except CoverslipError as error:
            context["ratio_problem"] = str(error)
    return context


def _is_predicting(project: Project) -> bool:
    return project.jobs.filter(kind__in=[PREDICT_SLIDE.name, ROUND.name], state__in=ACTIVE_STATES).exists()


@require_safe
def counts_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    by_slide = request.GET.get("by") == "slide"
    model_only = bool(request.GET.get("model_only"))
    counts = Counts(project, user, corrected=not model_only)
    if by_slide:
        page = paginate(request, counts.slides.values_list("pk", flat=True))
        rows = list(counts.of_slides(counts.slides.filter(pk__in=list(page))))
    else:
        case_ids = counts.slides.values_list("case", flat=True).order_by("shown_case", "case").distinct()
        page = paginate(request, case_ids)
        rows = sum_by_case(counts.of_slides(counts.slides.filter(case__in=list(page))))
    columns = counts.columns()
    numbers = [counts.numbers(row) for row in rows]
    is_shown = [True]  # the total always is, the others only where they have a count
    for index in range(1, len(columns)):
        is_shown.append(any(line[index] for line in numbers))
    shown_numbers = [list(compress(line, is_shown)) for line in numbers]
    return render_project_page(
        request,
        project,
        "measurements/counts.html",
        "counts",
        page=page,
        version=counts.version,
        others=counts.others,
        unfound=counts.unfound.values(),
        lacking=_lacking_but_found(counts, rows),
        by_slide=by_slide,
        model_only=model_only,
        columns=list(compress(columns, is_shown)),
        rows=list(zip(rows, shown_numbers, strict=True)),
        busy=_is_predicting(project),
    )


def _lacking_but_found(counts: Counts, rows: list[CountRow]) -> list[str]:
    """The names of the classes that the version finds in these rows, but that the project does not have."""
    names = []
    for record in counts.lacking:
        if any(row.by_class.get(record.id) for row in rows):
            names.append(record.name)
    return names
