"""The page of all rounds, and the page of one."""

from collections import defaultdict
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch, is_admin
from coverslip.projects.models import Project
from coverslip.projects.template_files import is_general, template_of
from coverslip.web.pages import paginate, render_project_page, request_user
from training.methods.calls.rule import is_screening_task
from training.methods.registry import get_method
from training.methods.results import Mistake
from training.predictions.calls import explain_no_negatives
from training.predictions.failures import failed_slide_ids
from training.rounds.automatic import describe_next_round
from training.rounds.charts import effort_chart, training_curve
from training.rounds.contributions import earlier_rounds, totals_by_person
from training.rounds.corrections import corrections_since_last_round
from training.rounds.draft_withdrawal import is_withdrawing, stranded_drafts
from training.rounds.forecast import get_forecast
from training.rounds.lifecycle import round_in_training, round_under_way
from training.rounds.models import Round
from training.rounds.proposal import describe_splits
from training.splits.reservation import would_use_up_test_cases
from training.versions.gate_records import StoredComparison
from training.versions.models import ModelVersion
from training.versions.promotion import promotion_key
from training.versions.redaction import redact_rounds, redact_versions
from training.versions.version_comparison import is_passed_over, judged_versions, since_the_start

PRESET_NOTES = {
    "standard": "The best model within minutes.",
    "quick": "To see soon what your corrections changed.",
    "paper": "The method as published. Only for comparing with its paper.",
}
SHORT_LIST_LENGTH = 12


@require_safe
def rounds(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    under_way = round_under_way(project)
    busy = under_way is not None or is_withdrawing(project)
    running = round_in_training(project)
    page = paginate(request, _listed_rounds(project))
    redact_rounds(page, project, user)
    cross_validations = project.cross_validations.defer("snapshot", "guesses").select_related("job")
    context: dict[str, Any] = {
        "page": page,
        "running": running,
        "under_way": running or under_way,
        "busy": busy,
        "next_round": describe_next_round(project),
        "effort": effort_chart(project),
        "imported": project.versions.filter(round=None).defer("evaluation", "gate_scores"),
        "tried": cross_validations[:SHORT_LIST_LENGTH],
        "usual_folds": get_method(project.method).default_folds,
        "has_paper": "paper" in _offered_presets(project),
    }
    context |= _current_model_context(project, user)
    if not running and is_admin(user, project):
        context |= _start_form_context(project, user)
    context["no_worker"] = lacks_worker(under_way.job if under_way else None)
    return render_project_page(request, project, "rounds/rounds.html", "rounds", **context)


@require_safe
def one_round(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    round_ = fetch(user, Round, pk)
    predicting = round_.job.children.filter(state__in=ACTIVE_STATES).count()
    others = list(_listed_rounds(round_.project)[:SHORT_LIST_LENGTH])
    version = getattr(round_, "version", None)
    withdrawing = version is not None and not round_.job.active and stranded_drafts().filter(pk=version.pk).exists()
    if withdrawing:
        version = None
    redact_rounds([round_, *others], round_.project, user)
    promoting = _unfinished_promotion(round_.project, version) if version else None
    context: dict[str, Any] = {
        "round": round_,
        "summary": round_.summary or describe_splits(round_.snapshot),  # 0.1.0 stored none
        "version": version,
        "promoting": promoting,
        "shows_plan": is_general(template_of(round_.project)),
        "curves": [training_curve(title, points) for title, points in round_.curves.items()],
        "others": others,
        "predicting": predicting,
    }
    if version:
        context |= _version_context(round_, version)
        context["contributors"] = totals_by_person(user, round_)
        context["round_before"] = earlier_rounds(round_).values_list("number", flat=True).first()
    context["busy"] = round_.job.active or withdrawing or predicting or (promoting and promoting.active)
    context["no_worker"] = lacks_worker(round_.job)
    return render_project_page(request, round_.project, "rounds/round.html", "rounds", **context)


def _listed_rounds(project: Project) -> QuerySet[Round]:
    large_columns = ("snapshot", "curves", "job__result", "version__card", "version__gate_scores")
    return project.rounds.defer(*large_columns).select_related("job", "version")


def _current_model_context(project: Project, user: User) -> dict[str, Any]:
    context: dict[str, Any] = {}
    if promoted := project.versions.filter(promoted=True).defer("evaluation").first():
        context["promoted"] = promoted
        context["no_negatives"] = explain_no_negatives(promoted)
    if judged := judged_versions(project).defer("card").first():
        redact_versions([judged], project, user)
        context["judged"] = judged
        context["passed_over"] = is_passed_over(judged, promoted)
        context["since_the_start"] = since_the_start(judged)
        context["corrections"] = corrections_since_last_round(project)
    return context


def _start_form_context(project: Project, user: User) -> dict[str, Any]:
    forecast = get_forecast(project, user)
    options = get_method(project.method).options
    if not is_screening_task(project.answers):
        options = tuple(option for option in options if not option.for_screening)
    return {
        "forecast": forecast,
        "spends_test_cases": would_use_up_test_cases(project),
        "presets": [(name, PRESET_NOTES[name], forecast["seconds"].get(name)) for name in _offered_presets(project)],
        "prominent_options": [option for option in options if option.prominent],
        "further_options": [option for option in options if not option.prominent],
    }


def _offered_presets(project: Project) -> list[str]:
    """A project of a general template has no paper to compare with, even if its method has one."""
    presets = [name for name in PRESET_NOTES if name in get_method(project.method).presets]
    if is_general(template_of(project)):
        return [name for name in presets if name != "paper"]
    return presets


def _unfinished_promotion(project: Project, version: ModelVersion) -> Job | None:
    job = project.jobs.filter(merge_key=promotion_key(version)).first()
    return job if job and job.state != JobState.DONE else None


def _version_context(round_: Round, version: ModelVersion) -> dict[str, Any]:
    return {
        "no_negatives": "" if round_.job.active else explain_no_negatives(version),
        "comparisons": _comparisons_with_slides(round_, version),
        "since_the_start": since_the_start(version),
        "pictures": _pictures_by_heading(version),
        "failed": len(failed_slide_ids(version)) if version.promoted else 0,
    }


def _comparisons_with_slides(round_: Round, version: ModelVersion) -> list[StoredComparison]:
    """The gate's comparisons, where each case that got worse has its first slide, for a link."""
    first_slide_by_case = {entry.case: entry.id for entry in reversed(round_.snapshot.slides)}
    comparisons = version.gate.get("comparisons", [])
    for comparison in comparisons:
        comparison["worse"] = [worse for worse in comparison["worse"] if worse["case"] in first_slide_by_case]
        for worse in comparison["worse"]:
            worse["slide"] = first_slide_by_case[worse["case"]]
    return comparisons


def _pictures_by_heading(version: ModelVersion) -> dict[str, list[tuple[int, Mistake]]]:
    """The version's mistakes, each with the index that its picture is fetched by."""
    pictures = defaultdict(list)
    for index, mistake in enumerate(version.evaluation.mistakes):
        pictures[mistake.heading].append((index, mistake))
    return dict(pictures)
