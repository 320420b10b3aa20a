from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from coverslip.jobs.models import ACTIVE
from coverslip.jobs.stalls import stalled
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.slides.exposure import note_exposure
from coverslip.web.pages import page_of, project_page, user_of
from training.methods.data import NEGATIVE
from training.predictions.calls import why_no_negatives
from training.predictions.case_calls import case_calls
from training.screening.triage import saved_time_of_promoted, support_of
from training.screening.worklist import awaiting_label, suspects, worklist

SLIDES_ON_A_PAGE = 20


@require_safe
@ensure_csrf_cookie
def screening(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    project = fetch(user, Project, pk)
    promoted = project.versions.filter(promoted=True).first()
    support = support_of(project)
    everything, aside = worklist(project, user, support.threshold), request.GET.get("pile") == "aside"
    piles = {name: everything.filter(Q(likely_negative=name == "aside")) for name in ("look", "aside")}
    page = page_of(request, piles["aside" if aside else "look"], SLIDES_ON_A_PAGE)
    shown, other = ("aside", "look") if aside else ("look", "aside")
    sizes = {shown: page.paginator.count, other: everything.count() - page.paginator.count}
    calls = case_calls({each.slide.case_id for each in page}, user)
    note_exposure(user, (each.slide_id for each in page))
    return project_page(
        request,
        project,
        "screening/worklist.html",
        "worklist",
        page=page,
        rows=[(each, suspects(each), calls.get(each.slide.case_id)) for each in page],
        support=support if NEGATIVE in project.answers else None,
        aside=aside,
        sizes=sizes,
        listed=sum(sizes.values()),
        unpredicted=awaiting_label(project, user).count() - sum(sizes.values()),
        promoted=promoted,
        no_negatives=why_no_negatives(promoted) if promoted else "",
        busy=project.jobs.filter(state__in=ACTIVE).exists(),
        no_worker=stalled(project.jobs.all()),
    )


@require_safe
def saved_time(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk)
    split, report = saved_time_of_promoted(project)
    context = {"support": support_of(project), "split": split, "evaluation": report}
    promoted = project.versions.filter(promoted=True).first()
    return project_page(request, project, "screening/saved_time.html", "worklist", promoted=promoted, **context)
