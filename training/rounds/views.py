from collections import defaultdict
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE, State
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, is_admin
from coverslip.projects.models import Project
from coverslip.web.pages import page_of, project_page, user_of
from training.methods.registry import get_method
from training.predictions.calls import why_no_negatives
from training.predictions.failures import failed_slides
from training.rounds.charts import curve, effort_chart
from training.rounds.corrections import corrections_since_last_round
from training.rounds.draft_withdrawal import is_withdrawing, stranded_drafts
from training.rounds.forecast import forecast
from training.rounds.lifecycle import round_under_way, training_round
from training.rounds.models import Round
from training.splits.reservation import spends_test_cases
from training.versions.promotion import promotion_key
from training.versions.redaction import redact_rounds, redact_versions
from training.versions.version_comparison import judged_versions, since_the_start

PRESET_NOTES = {
    "standard": "The best model within minutes.",
    "quick": "To see soon what your corrections changed.",
    "paper": "The method as published. Only for comparing with its paper.",
}
ROUNDS_BESIDE = 12


def _rounds_of(project: Project) -> QuerySet[Round]:
    return project.rounds.defer(
        "snapshot", "curves", "job__result", "version__card", "version__gate_scores"
    ).select_related("job", "version")


@require_safe
def rounds(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    under_way = round_under_way(project)
    busy = under_way is not None or is_withdrawing(project)
    running, page = training_round(project), page_of(request, _rounds_of(project))
    redact_rounds(page, project, user_of(request))
    context: dict[str, Any] = {"page": page, "running": running, "busy": busy, "effort": effort_chart(project)}
    context["under_way"] = running or under_way
    if promoted := project.versions.filter(promoted=True).defer("evaluation").first():
        context |= {"promoted": promoted, "no_negatives": why_no_negatives(promoted)}
    if judged := judged_versions(project).defer("card").first():
        redact_versions([judged], project, user_of(request))
        context |= {"judged": judged, "since_the_start": since_the_start(judged)}
        context["corrections"] = corrections_since_last_round(project)
    context["imported"] = project.versions.filter(round=None).defer("evaluation", "gate_scores")
    context["tried"] = project.cross_validations.defer("snapshot", "guesses").select_related("job")[:ROUNDS_BESIDE]
    context["usual_folds"] = get_method(project.method).default_folds
    if not running and is_admin(user_of(request), project):
        context["forecast"] = coming = forecast(project, user_of(request))
        context["spends_test_cases"] = spends_test_cases(project)
        context["presets"] = [(name, note, coming["seconds"].get(name)) for name, note in PRESET_NOTES.items()]
        context["method_options"] = get_method(project.method).options
    no_worker = lacks_worker(under_way.job if under_way else None)
    return project_page(request, project, "rounds/rounds.html", "rounds", no_worker=no_worker, **context)


@require_safe
def one_round(request: HttpRequest, pk: int) -> HttpResponse:
    this = fetch(user_of(request), Round, pk)
    entries = this.snapshot.slides
    predicting = this.job.children.filter(state__in=ACTIVE).count()
    others = list(_rounds_of(this.project)[:ROUNDS_BESIDE])
    version = getattr(this, "version", None)
    withdrawing = bool(version and not this.job.active and stranded_drafts().filter(pk=version.pk).exists())
    if withdrawing:
        version = None
    redact_rounds([this, *others], this.project, user_of(request))
    promoting = this.project.jobs.filter(merge_key=promotion_key(version)).first() if version else None
    slide_of = {entry.case: entry.id for entry in reversed(entries)}
    comparisons = version.gate.get("comparisons", []) if version else []
    for comparison in comparisons:
        comparison["worse"] = [
            each | {"slide": slide_of[each["case"]]} for each in comparison["worse"] if each["case"] in slide_of
        ]
    pictures = defaultdict(list)
    for index, picture in enumerate(version.evaluation.mistakes if version else ()):
        pictures[picture.heading].append((index, picture))
    return project_page(
        request,
        this.project,
        "rounds/round.html",
        "rounds",
        round=this,
        version=version,
        no_negatives=why_no_negatives(version) if version and not this.job.active else "",
        comparisons=comparisons,
        since_the_start=since_the_start(version) if version else [],
        pictures=dict(pictures),
        promoting=promoting if promoting and promoting.state != State.DONE else None,
        curves=[curve(title, points) for title, points in this.curves.items()],
        others=others,
        predicting=predicting,
        failed=len(failed_slides(version)) if version and version.promoted else 0,
        busy=this.job.active or withdrawing or predicting or (promoting and promoting.active),
        no_worker=lacks_worker(this.job),
    )
