"""The pages of the worklist and of the time that screening saves."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE_STATES
from coverslip.jobs.stalls import any_stalled
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.pages import paginate, render_project_page, request_user
from training.methods.data import NEGATIVE
from training.predictions.calls import explain_no_negatives
from training.predictions.case_calls import case_calls
from training.screening.saved_time import saved_time_of_promoted
from training.screening.triage import screening_support
from training.screening.worklist import awaiting_label, top_suspects, worklist

SLIDES_PER_PAGE = 20


@require_safe
@ensure_csrf_cookie
def worklist_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    project = fetch(user, Project, pk)
    promoted = project.versions.filter(promoted=True).first()
    support = screening_support(project)
    predictions = worklist(project, user, support.threshold)
    shows_aside = request.GET.get("pile") == "aside"
    page = paginate(request, predictions.filter(Q(likely_negative=shows_aside)), SLIDES_PER_PAGE)
    listed = predictions.count()
    aside_count = page.paginator.count if shows_aside else listed - page.paginator.count
    calls = case_calls({prediction.slide.case_id for prediction in page}, user)
    record_exposure(user, (prediction.slide_id for prediction in page))
    rows = [(prediction, top_suspects(prediction), calls.get(prediction.slide.case_id)) for prediction in page]
    return render_project_page(
        request,
        project,
        "screening/worklist.html",
        "worklist",
        page=page,
        rows=rows,
        support=support if NEGATIVE in project.answers else None,
        aside=shows_aside,
        sizes={"look": listed - aside_count, "aside": aside_count},
        listed=listed,
        unpredicted=awaiting_label(project, user).count() - listed,
        promoted=promoted,
        no_negatives=explain_no_negatives(promoted) if promoted else "",
        busy=project.jobs.filter(state__in=ACTIVE_STATES).exists(),
        no_worker=any_stalled(project.jobs.all()),
    )


@require_safe
def saved_time(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk)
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
