"""An admin's pages for studies: the list, and one study as a draft, under way, or as its report."""

from typing import Any, NamedTuple, cast

from django.conf import settings
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotations.shapes.geometry import from_geojson
from coverslip.jobs.models import ACTIVE_STATES, Queue
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.projects.models import Project, Split
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide
from coverslip.web.pages import paginate, render_project_page, request_user
from studies.design.candidates import Candidates, eligible_slides, locate_sources, note_findings_shown
from studies.design.checklist import DraftCheck, check_draft
from studies.design.drafts import designs_for
from studies.design.models import Arm, Consensus, Group, Measure, Reference, Scale, Stage, Study, Unit
from studies.design.power_estimate import estimate_power
from studies.design.reminders import mail_of_readers
from studies.design.stages import second_arm_warning
from studies.design.truth import answer_meanings
from studies.reports.reasons import unclassified_votes
from studies.reports.report import Report
from studies.reports.study_data import study_results, unblind
from studies.reports.views import analyses_page
from training.splits.summary import summarise_reservation

FORM_CHOICES = {
    "scale": Scale.choices,
    "unit": Unit.choices,
    "reference": Reference.choices,
    "consensus": Consensus.choices,
    "measure": Measure.choices,
    "group": Group.choices,
}


@require_safe
def studies(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    rows = project.studies.annotate(case_count=Count("items", filter=Q(items__teaching=False))).order_by("-id")
    page = paginate(request, rows.select_related("version").prefetch_related("readers"))
    reservation = summarise_reservation(project, request_user(request))
    context = {"page": page, "analyses": analyses_page(request, project), "reservation": reservation}
    return render_project_page(
        request, project, "design/studies.html", "studies", designs=designs_for(project), **context
    )


@require_safe
def one_study(request: HttpRequest, pk: int) -> HttpResponse:
    study = fetch(request_user(request), Study, pk, admin=True, related="cross_validation__job")
    check = check_draft(study)
    if study.stage == Stage.CLOSED:
        return _report_page(request, check)
    if study.stage != Stage.DRAFT:
        return _progress_page(request, check)
    folds = study.cross_validation
    if folds and (folds.job.active or not folds.done):
        return _render(request, check, "design/study_waiting.html", job=folds.job, no_worker=lacks_worker(folds.job))
    return _draft_page(request, check)


def _render(request: HttpRequest, check: DraftCheck, template: str, **context: Any) -> HttpResponse:
    study = check.study
    return render_project_page(request, study.project, template, "studies", study=study, review=check, **context)


def _draft_page(request: HttpRequest, check: DraftCheck) -> HttpResponse:
    study = check.study
    project = study.project
    people = {membership.user for membership in project.memberships.select_related("user")}
    people.add(request_user(request))
    predicting = project.jobs.filter(queue=Queue.PREDICT, arguments__version=study.version_id)
    busy = predicting.filter(state__in=ACTIVE_STATES).first() if check.unpredicted else None
    return _render(
        request,
        check,
        "design/study_draft.html",
        outlook=estimate_power(check),
        meanings=answer_meanings(study),
        people=sorted(people - {reader.user for reader in check.readers}, key=str),
        versions=project.versions.exclude(gate__has_key="discarded").only("project", "number", "promoted"),
        tried=project.cross_validations.filter(done=True).exclude(guesses={}).only("project", "number", "request"),
        choices=FORM_CHOICES,
        splits=Split.choices,
        busy=busy,
        calibrating=study.version
        and project.rounds.filter(version=study.version, job__state__in=ACTIVE_STATES).exists(),
        no_worker=lacks_worker(busy),
    )


def _progress_page(request: HttpRequest, check: DraftCheck) -> HttpResponse:
    study = check.study
    readings = _all_readings(check)
    own_open = [reading for reading in readings if reading.reader.user == request.user and reading.state == "open"]
    unfinished = {reading.reader_id for reading in readings if reading.state in ("open", "waiting")}
    return _render(
        request,
        check,
        "design/study_progress.html",
        unfinished=len(unfinished),
        reader_mails=mail_of_readers(check.readers),
        second_arm_warning=second_arm_warning(study, readings),
        own_reading=own_open[0] if own_open else None,
        blinded=any(reader.user == request.user for reader in check.readers),
        members=set(study.project.memberships.values_list("user", flat=True)),
        local_links=not settings.PUBLIC_URL and any(reader.by_link for reader in check.readers),
        adjudicator=study.readers.filter(group=Group.ADJUDICATOR).first(),
    )


def _report_page(request: HttpRequest, check: DraftCheck) -> HttpResponse:
    study = check.study
    user = request_user(request)
    unblind(study, user)
    links = {str(item): _preview(item.slide, item.geometry).link for item in check.items_for(user)}
    report = Report(study_results(study), unclassified_votes(study)).fragment(
        case_url=links.get, figure_url=lambda name: f"/api/studies/{study.pk}/figures/{name}/"
    )
    assisted = any(reading.arm == Arm.ASSISTED and reading.answered for reading in _all_readings(check))
    return _render(request, check, "reports/study_report.html", report=report, assisted=assisted)


def _all_readings(check: DraftCheck) -> list[Any]:
    readings = []
    for reader in check.readers:
        readings += reader.progress
    return readings


class _Preview(NamedTuple):
    """The addresses of a case's picture, and of the viewer that shows it."""

    picture: str
    link: str


def _preview(slide: Slide, geometry: Any) -> _Preview:
    if geometry is None:
        return _Preview(f"/api/slides/{slide.pk}/thumbnail/", reverse("viewer", args=[slide.pk]))
    frame = CropSquare.around(slide, from_geojson(geometry).bounds)
    return _Preview(frame.picture, frame.link)


@require_safe
def study_cases(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    check = check_draft(fetch(user, Study, pk, admin=True))
    page = paginate(request, cast(Any, check.items_for(user)))
    note_findings_shown(check.study, user, (item.slide_id for item in page))
    rows = [(item, *_preview(item.slide, item.geometry), check.slides[item.pk]) for item in page]
    return _render(request, check, "design/study_cases.html", page=page, rows=rows)


@require_safe
def pick_cases(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    study = fetch(user, Study, pk, admin=True)
    if study.stage != Stage.DRAFT:
        return redirect("study", pk)
    query = request.GET
    split = query.get("split", "")
    if split not in Split.values:
        split = ""
    candidates = Candidates(
        study, user, q=query.get("q", ""), split=split, name=query.get("name", ""), unseen="unseen" in query
    )
    page = paginate(request, cast(Any, candidates))
    note_findings_shown(study, user, (candidate.slide.pk for candidate in page))
    locations = locate_sources(study, eligible_slides(study, user), (candidate.source for candidate in page))
    rows = []
    for candidate in page:
        if candidate.source in locations:
            preview = _preview(candidate.slide, locations[candidate.source].geometry)
            rows.append((candidate, preview.picture))
    return render_project_page(
        request,
        study.project,
        "design/study_pick.html",
        "studies",
        study=study,
        rows=rows,
        page=page,
        names=answer_meanings(study),
        splits=Split.choices,
        picked=study.items.count(),
    )
