"""Predicting a project's slides: the newest version for overlays, the promoted one for calls."""

import shutil
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotations.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE, Job, Queue
from coverslip.jobs.queue import job_kind, stop_jobs, submit, wake
from coverslip.jobs.running import Run
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training.methods.calls import CallRule
from training.methods.interface import Found
from training.methods.maps import level_count
from training.methods.scanning import Scan
from training.models import Finding, Keep, ModelVersion, Prediction, Presence, prediction_folder
from training.snapshots import image_of
from training.versions import model_of

OPEN_PRIORITY, KEPT_PRIORITY = 10, 2
PRESENT_FOR = timedelta(seconds=30)


def present() -> QuerySet[Presence]:
    return Presence.objects.filter(seen_at__gt=timezone.now() - PRESENT_FOR)


def look_at(*, slide: Slide, user: User, x: float, y: float) -> None:
    """Note where somebody is looking. On her arrival, the slide's overlay moves to the front of the queue."""
    arrived = not present().filter(slide=slide, user=user).exists()
    Presence.objects.update_or_create(user=user, slide=slide, defaults={"x": x, "y": y, "seen_at": timezone.now()})
    newest = slide.project.versions.first()
    if arrived and newest and not newest.predictions.filter(slide=slide).exclude(call="").exists():
        _request(newest, slide, OPEN_PRIORITY, newest.round.job if newest.round else None)
        wake(Queue.PREDICT)


@transaction.atomic
def request_predictions(project: Project, *, parent: Job | None, only_open: bool = False) -> None:
    """Queue whatever the newest and the promoted version have not finished, and drop work for all others."""
    versions = list(dict.fromkeys([*project.versions.all()[:1], *project.versions.filter(promoted=True)]))
    jobs = project.jobs.filter(kind=predict_job.name, state__in=ACTIVE)
    kept = Keep.objects.filter(version__project=project).select_related("version", "slide")
    spared = [_merge_key(each.version, each.slide) for each in kept]
    stop_jobs(jobs.exclude(arguments__version__in=[version.pk for version in versions]).exclude(merge_key__in=spared))
    open_now = set(present().filter(slide__project=project).values_list("slide", flat=True))
    slides = project.slides.filter(pk__in=open_now) if only_open else project.slides.all()
    for version in versions:
        for slide in slides.exclude(pk__in=version.predictions.exclude(call="").values("slide")):
            _request(version, slide, OPEN_PRIORITY if slide.pk in open_now else 0, parent)
    transaction.on_commit(partial(wake, Queue.PREDICT))


@transaction.atomic
def keep_predictions(version: ModelVersion, slides: Sequence[Slide]) -> None:
    """Predict these slides with this version where that has not been done, and never drop the result."""
    Keep.objects.bulk_create((Keep(version=version, slide=slide) for slide in slides), ignore_conflicts=True)
    done = set(version.predictions.exclude(call="").values_list("slide", flat=True))
    for slide in slides:
        if slide.pk not in done:
            _request(version, slide, KEPT_PRIORITY, None)
    transaction.on_commit(partial(wake, Queue.PREDICT))


def _request(version: ModelVersion, slide: Slide, priority: int, parent: Job | None) -> None:
    submit(
        predict_job,
        project=slide.project,
        title=f"Version {version.number} on {slide.name}",
        arguments={"version": version.pk, "slide": slide.pk},
        priority=priority,
        parent=parent,
        merge_key=_merge_key(version, slide),
    )


def _merge_key(version: ModelVersion, slide: Slide) -> str:
    return f"predict:{version.pk}:{slide.pk}:{slide.mpp}:{slide.stain}"


def newest_job_for(slide: Slide) -> Job | None:
    """The last attempt to predict the slide with the newest version."""
    newest = slide.project.versions.only("id", "project").first()
    return Job.objects.filter(merge_key=_merge_key(newest, slide)).first() if newest else None


@transaction.atomic
def forget_predictions(slide: Slide) -> None:
    """For when the slide goes, or its pixel size or stain turns out to be another."""
    if slide.keeps.exists():
        raise CoverslipError(f"A study uses a prediction of {slide.name}, so the slide must stay as it is.")
    stop_jobs(slide.project.jobs.filter(kind=predict_job.name, state__in=ACTIVE, arguments__slide=slide.pk))
    slide.predictions.all().delete()
    folder = prediction_folder(slide.project_id, 0, slide.pk, None).parent
    transaction.on_commit(partial(shutil.rmtree, folder, ignore_errors=True))


def overlay_for(slide: Slide) -> Prediction | None:
    """The newest prediction that has anything to show."""
    if slide.hides_predictions:
        return None
    begun = slide.predictions.filter(Q(regions_done__gt=0) | ~Q(call=""))
    return begun.select_related("version").order_by("-version__number").first()


@job_kind("predict-slide", Queue.PREDICT)
def predict_job(run: Run) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=run.job.arguments["version"])
    slide = Slide.objects.filter(pk=run.job.arguments["slide"]).first()
    if slide is None or version.predictions.filter(slide=slide).exclude(call="").exists():
        return {}
    folder = prediction_folder(slide.project_id, version.number, slide.pk, slide.mpp)
    scan = Scan(model_of(version), image_of(slide), folder)
    with run.fenced():
        layout = {"scale": scan.grid.scale, "levels": level_count(scan.grid), "regions": len(scan.cells)}
        prediction, _ = Prediction.objects.get_or_create(slide=slide, version=version, defaults=layout)

    stored = set(prediction.findings.order_by().values_list("region", flat=True).distinct())
    waiting, looking = [index for index in range(len(scan.cells)) if index not in stored][::-1], None
    while waiting:
        if (now := present().filter(slide=slide).order_by("-seen_at").values_list("x", "y").first()) != looking and now:
            looking = now
            waiting.sort(key=lambda index: -scan.distance(scan.cells[index], *now))
        region = waiting.pop()
        found = scan.region(scan.cells[region])
        with run.fenced():
            _store(prediction, found, region)
            prediction.regions_done = max(prediction.regions_done, len(scan.cells) - len(waiting))
            prediction.save(update_fields=["regions_done"])
        run.report(prediction.regions_done / len(scan.cells))
        if waiting:
            run.give_way()

    summary, found = scan.finish()
    with run.fenced():
        lock(version.project)
        version.refresh_from_db(fields=["card"])  # it may have been calibrated meanwhile
        _store(prediction, found, None)
        prediction.call, prediction.reason = CallRule(**version.card["call_rule"]).call(summary)
        prediction.score, prediction.class_scores = summary.score, summary.class_scores
        prediction.counts, prediction.uncertainty = dict(summary.counts), summary.uncertainty
        prediction.save()
    return {}


def _store(prediction: Prediction, objects: Sequence[Found], region: int | None) -> None:
    """Classes go by the ids on the card, as they may have been renamed or deleted since the round."""
    existing = set(prediction.version.project.classes.values_list("id", flat=True))
    ids = {each["name"]: each["id"] for each in prediction.version.card["classes"] if each["id"] in existing}
    findings = (
        Finding(
            prediction=prediction,
            region=region,
            shape_class_id=ids[found.name],
            score=found.score,
            faint=found.faint,
            geometry=to_geojson(found.geometry),
            **dict(zip(("x0", "y0", "x1", "y1"), found.geometry.bounds, strict=True)),
        )
        for found in objects
        if found.name in ids
    )
    Finding.objects.bulk_create(findings, batch_size=500)
