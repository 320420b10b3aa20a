from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import visible
from coverslip.web.pages import project_page, user_of
from training.evaluation.models import CrossValidation
from training.versions.redaction import redact_cross_validation


@require_safe
def cross_validation(request: HttpRequest, pk: int) -> HttpResponse:
    rows = visible(user_of(request), CrossValidation).select_related("job")
    tried = get_object_or_404(rows.defer("snapshot", "guesses"), pk=pk)
    redact_cross_validation(tried, user_of(request))
    return project_page(
        request,
        tried.project,
        "evaluation/cross_validation.html",
        "rounds",
        tried=tried,
        no_worker=lacks_worker(tried.job),
    )
