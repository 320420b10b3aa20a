"""The page with the table of counts."""

from itertools import compress

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import paginate, render_project_page, request_user
from training.measurements.counts import CountRow, Counts, sum_by_case
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.jobs import ROUND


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
        case_ids = counts.slides.values_list("case", flat=True).order_by("case__name", "case").distinct()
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
        lacking=_lacking_but_found(counts, rows),
        by_slide=by_slide,
        model_only=model_only,
        columns=list(compress(columns, is_shown)),
        rows=list(zip(rows, shown_numbers, strict=True)),
        busy=project.jobs.filter(kind__in=[PREDICT_SLIDE.name, ROUND.name], state__in=ACTIVE_STATES).exists(),
    )


def _lacking_but_found(counts: Counts, rows: list[CountRow]) -> list[str]:
    """The names of the classes that the version finds in these rows, but that the project does not have."""
    names = []
    for record in counts.lacking:
        if any(row.by_class.get(record.id) for row in rows):
            names.append(record.name)
    return names
