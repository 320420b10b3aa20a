"""An admin's pages for studies: the list, and one study as a draft, under way, or as its report."""

from typing import Any, cast

from django.conf import settings
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotations.shapes.geometry import from_geojson
from coverslip.jobs.models import ACTIVE, Queue
from coverslip.jobs.stalls import lacks_worker
from coverslip.projects.access import fetch
from coverslip.projects.models import Project, Split
from coverslip.slides.crops import Frame
from coverslip.slides.models import Slide
from coverslip.web.pages import page_of, project_page, user_of
from studies.design.candidates import Candidates, locate, note_shown, slides_for
from studies.design.checklist import DraftCheck, check_draft
from studies.design.drafts import DESIGNS
from studies.design.evidence import meanings_of
from studies.design.models import Arm, Consensus, Group, Measure, Reference, Scale, Stage, Study, Unit
from studies.design.power_estimate import estimate_power
from studies.reports.report import Report
from studies.reports.study_data import results_of, unblind
from training.splits.summary import reservation_of


@require_safe
def studies(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(user_of(request), Project, pk, admin=True)
    rows = project.studies.annotate(case_count=Count("items", filter=Q(items__teaching=False))).order_by("-id")
    page = page_of(request, rows.select_related("version").prefetch_related("readers"))
    reservation = reservation_of(project, user_of(request))
    return project_page(
        request, project, "design/studies.html", "studies", page=page, designs=DESIGNS, reservation=reservation
    )


@require_safe
def one_study(request: HttpRequest, pk: int) -> HttpResponse:
    study = fetch(user_of(request), Study, pk, admin=True, related="cross_validation__job")
    review, folds = check_draft(study), study.cross_validation
    if study.stage == Stage.DRAFT and folds and (folds.job.active or not folds.done):
        return _page(request, review, "design/study_waiting.html", job=folds.job, no_worker=lacks_worker(folds.job))
    return {Stage.DRAFT: _draft, Stage.CLOSED: _report}.get(Stage(study.stage), _progress)(request, review)


def _page(request: HttpRequest, review: DraftCheck, template: str, **context: Any) -> HttpResponse:
    study = review.study
    return project_page(request, study.project, template, "studies", study=study, review=review, **context)


def _draft(request: HttpRequest, review: DraftCheck) -> HttpResponse:
    study, project = review.study, review.study.project
    people = {each.user for each in project.memberships.select_related("user")} | {user_of(request)}
    predicting = project.jobs.filter(queue=Queue.PREDICT, arguments__version=study.version_id)
    busy = predicting.filter(state__in=ACTIVE).first() if review.unpredicted else None
    return _page(
        request,
        review,
        "design/study_draft.html",
        outlook=estimate_power(review),
        meanings=meanings_of(study),
        people=sorted(people - {reader.user for reader in review.readers}, key=str),
        versions=project.versions.only("project", "number", "promoted"),
        tried=project.cross_validations.filter(done=True).exclude(guesses={}).only("project", "number", "request"),
        choices={each.__name__.lower(): each.choices for each in (Scale, Unit, Reference, Consensus, Measure, Group)},
        splits=Split.choices,
        busy=busy,
        calibrating=study.version and project.rounds.filter(version=study.version, job__state__in=ACTIVE).exists(),
        no_worker=lacks_worker(busy),
    )


def _progress(request: HttpRequest, review: DraftCheck) -> HttpResponse:
    study, own = review.study, [reader for reader in review.readers if reader.user == request.user]
    readings = [reading for reader in review.readers for reading in reader.progress]
    unfinished = {reading.reader_id for reading in readings if reading.state in ("open", "waiting")}
    return _page(
        request,
        review,
        "design/study_progress.html",
        unfinished=len(unfinished),
        own_reading=next((each for reader in own for each in reader.progress if each.state == "open"), None),
        blinded=bool(own),
        members=set(study.project.memberships.values_list("user", flat=True)),
        local_links=not settings.PUBLIC_URL and any(reader.by_link for reader in review.readers),
        adjudicator=study.readers.filter(group=Group.ADJUDICATOR).first(),
    )


def _report(request: HttpRequest, review: DraftCheck) -> HttpResponse:
    study = review.study
    unblind(study, user_of(request))
    links = {str(item): _picture_and_link(item.slide, item.geometry)[1] for item in review.items_for(user_of(request))}
    report = Report(results_of(study)).fragment(
        case_url=links.get, figure_url=lambda name: f"/api/studies/{study.pk}/figures/{name}/"
    )
    arms = {reading.arm for reader in review.readers for reading in reader.progress if reading.answered}
    return _page(request, review, "reports/study_report.html", report=report, assisted=Arm.ASSISTED in arms)


def _picture_and_link(slide: Slide, geometry: Any) -> tuple[str, str]:
    if geometry is None:
        return f"/api/slides/{slide.pk}/thumbnail/", reverse("viewer", args=[slide.pk])
    frame = Frame.around(slide, from_geojson(geometry).bounds)
    return frame.picture, frame.link


@require_safe
def study_cases(request: HttpRequest, pk: int) -> HttpResponse:
    review = check_draft(fetch(user_of(request), Study, pk, admin=True))
    page = page_of(request, cast(Any, review.items_for(user_of(request))))
    note_shown(review.study, user_of(request), (item.slide_id for item in page))
    rows = [(item, *_picture_and_link(item.slide, item.geometry)) for item in page]
    return _page(request, review, "design/study_cases.html", page=page, rows=rows)


@require_safe
def pick_cases(request: HttpRequest, pk: int) -> HttpResponse:
    user, asked = user_of(request), request.GET
    study = fetch(user, Study, pk, admin=True)
    if study.stage != Stage.DRAFT:
        return redirect("study", pk)
    split = asked.get("split") if asked.get("split") in Split.values else None
    found = Candidates(
        study, user, q=asked.get("q", ""), split=split or "", name=asked.get("name", ""), unseen="unseen" in asked
    )
    page = page_of(request, cast(Any, found))
    note_shown(study, user, (each.slide.pk for each in page))
    places = locate(study, slides_for(study, user), (each.source for each in page))
    rows = [(each, _picture_and_link(each.slide, places[each.source][1])[0]) for each in page if each.source in places]
    context = {"page": page, "names": meanings_of(study), "splits": Split.choices, "picked": study.items.count()}
    return project_page(request, study.project, "design/study_pick.html", "studies", study=study, rows=rows, **context)
