"""The page of a cross-validation."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import visible
from coverslip.web.pages import render_project_page, request_user
from training.evaluation.models import CrossValidation
from training.versions.redaction import redact_cross_validation


@require_safe
def one_cross_validation(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    rows = visible(user, CrossValidation).select_related("job")
    cross_validation = get_object_or_404(rows.defer("snapshot", "guesses"), pk=pk)
    redact_cross_validation(cross_validation, user)
    return render_project_page(
        request,
        cross_validation.project,
        "evaluation/cross_validation.html",
        "rounds",
        tried=cross_validation,
        no_worker=lacks_worker(cross_validation.job),
    )
