from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from coverslip.jobs.models import State
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.web.pages import project_page, user_of
from training.methods.registry import get_method
from training.versions.models import ModelVersion
from training.versions.promotion import jobs_judging
from training.versions.redaction import redact_versions


@require_safe
def version(request: HttpRequest, pk: int) -> HttpResponse:
    """A trained version is shown with its round, so this is the page of an imported one."""
    this = fetch(user_of(request), ModelVersion, pk)
    if this.round_id:
        return redirect("round", this.round_id)
    counts = {"learnt_from": len(this.card.learnt_from), "tuned_on": len(this.card.tuned_on)}
    redact_versions([this], this.project, user_of(request))
    job = jobs_judging(this).first()
    return project_page(
        request,
        this.project,
        "versions/version.html",
        "rounds",
        version=this,
        method=get_method(this.card.method).title,
        job=job if job and job.state != State.DONE else None,
        no_worker=lacks_worker(job),
        **counts,
    )
