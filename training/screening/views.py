"""The pages of the worklist and of the time that screening saves."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.accounts.models import User
from coverslip.jobs.stalls import any_stalled
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.pages import render_project_page, request_user
from training.assist.jobs import is_busy
from training.methods.calls.rule import is_screening_task
from training.methods.data import NEGATIVE
from training.predictions.calls import explain_no_negatives
from training.predictions.case_calls import case_calls
from training.predictions.models import Prediction
from training.screening.paging import page_after
from training.screening.saved_time import saved_time_of_promoted
from training.screening.triage import screening_support
from training.screening.worklist import FindingCounts, awaiting_label, top_suspects, worklist
from training.versions.models import ModelVersion


@require_safe
@ensure_csrf_cookie
def worklist_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    if not project.makes_calls:
        return redirect("slides", project.pk)
    promoted = project.versions.filter(promoted=True).first()
    support = screening_support(project)
    predictions = worklist(project, user, support.threshold)
    shows_aside = request.GET.get("pile") == "aside"
    pile = predictions.filter(Q(likely_negative=shows_aside))
    ranked_ids = list(pile.values_list("slide", flat=True))
    page = page_after(request.GET.get("seen", ""), ranked_ids)
    shown = list(predictions.filter(slide__in=page.slide_ids))
    listed = predictions.count()
    aside_count = len(ranked_ids) if shows_aside else listed - len(ranked_ids)
    return render_project_page(
        request,
        project,
        "screening/worklist.html",
        "worklist",
        page=page,
        rows=_rows(promoted, shown, user) if promoted else [],
        setup={"projectId": project.pk, "userId": user.pk},
        support=support if NEGATIVE in project.answers else None,
        aside=shows_aside,
        sizes={"look": listed - aside_count, "aside": aside_count},
        listed=listed,
        unpredicted=awaiting_label(project, user).count() - listed,
        promoted=promoted,
        no_negatives=explain_no_negatives(promoted) if promoted else "",
        busy=is_busy(project),
        no_worker=any_stalled(project.jobs.all()),
    )


def _rows(promoted: ModelVersion, predictions: Sequence[Prediction], user: User) -> list[dict[str, Any]]:
    calls = case_calls({prediction.slide.case_id for prediction in predictions}, user)
    record_exposure(user, (prediction.slide_id for prediction in predictions))
    counts = FindingCounts(promoted)
    screens = is_screening_task(promoted.project.answers)
    rows = []
    for prediction in predictions:
        row = {
            "prediction": prediction,
            "suspects": top_suspects(prediction) if screens else [],
            "case": calls.get(prediction.slide.case_id),
            "counts": list(counts.of(prediction).items()),
        }
        rows.append(row)
    return rows


@require_safe
def saved_time(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk)
    if not is_screening_task(project.answers):
        return redirect("slides", project.pk)
    split, report = saved_time_of_promoted(project)
    return render_project_page(
        request,
        project,
        "screening/saved_time.html",
        "worklist",
        support=screening_support(project),
        split=split,
        evaluation=report,
        promoted=project.versions.filter(promoted=True).first(),
    )
