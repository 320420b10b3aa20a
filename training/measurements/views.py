from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.web.pages import page_of, project_page, user_of
from training.measurements.counts import Counts, by_case
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.jobs import ROUND


@require_safe
def counts(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    by_slide, model_only = request.GET.get("by") == "slide", bool(request.GET.get("model_only"))
    counted = Counts(project, user_of(request), corrected=not model_only)
    keys = counted.slides.values_list("pk" if by_slide else "case", flat=True)
    page = page_of(request, keys if by_slide else keys.order_by("case__name", "case").distinct())
    tallies = list(counted.of_slides(counted.slides.filter(**{"pk__in" if by_slide else "case__in": list(page)})))
    rows = [(each, counted.numbers(each)) for each in (tallies if by_slide else by_case(tallies))]
    titles = [
        "Total",
        *(each.name for each in counted.targets),
        "experts split",
        *(each.name for each in counted.others),
    ]
    used = [at for at in range(len(titles)) if not at or any(numbers[at] for _, numbers in rows)]
    return project_page(
        request,
        project,
        "measurements/counts.html",
        "counts",
        page=page,
        version=counted.version,
        others=counted.others,
        by_slide=by_slide,
        model_only=model_only,
        titles=[(titles[at], at > len(counted.targets) + 1) for at in used],
        rows=[(each, [numbers[at] for at in used]) for each, numbers in rows],
        busy=project.jobs.filter(kind__in=[PREDICT_SLIDE.name, ROUND.name], state__in=ACTIVE).exists(),
    )
