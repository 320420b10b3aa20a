"""The page of an imported version."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from coverslip.jobs.models import JobState
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.web.pages import render_project_page, request_user
from training.methods.registry import get_method
from training.versions.models import ModelVersion
from training.versions.promotion import import_and_calibration_jobs
from training.versions.redaction import redact_versions


@require_safe
def imported_version(request: HttpRequest, pk: int) -> HttpResponse:
    """A trained version has no page of its own, and redirects to its round."""
    user = request_user(request)
    version = fetch(user, ModelVersion, pk)
    if version.round_id:
        return redirect("round", version.round_id)
    # Counted before redaction, which empties the lists.
    training_cases = len(version.card.learnt_from)
    tuning_cases = len(version.card.tuned_on)
    redact_versions([version], version.project, user)
    job = import_and_calibration_jobs(version).first()
    return render_project_page(
        request,
        version.project,
        "versions/version.html",
        "rounds",
        version=version,
        method=get_method(version.card.method).title,
        job=job if job and job.state != JobState.DONE else None,
        no_worker=lacks_worker(job),
        learnt_from=training_cases,
        tuned_on=tuning_cases,
    )
