"""Queueing predictions: the newest version's for overlays, the promoted one's for calls, pinned ones for studies."""

import shutil
from collections.abc import Iterable, Sequence
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.jobs.queue import stop_jobs, submit_many
from coverslip.projects.models import Project
from coverslip.recency import recent
from coverslip.slides.models import Slide
from training import priorities
from training.predictions.calls import AWAITS_INSPECTION
from training.predictions.failures import failed_jobs, last_failures, would_fail_again
from training.predictions.jobs import PREDICT_SLIDE, PredictSlideArguments
from training.predictions.models import PinnedPrediction, Prediction, Presence, slide_predictions_folder
from training.review.selection import reviewable_slides
from training.versions.integrity import require_kept
from training.versions.models import ModelVersion

PRESENCE_TIMEOUT = timedelta(seconds=30)


def active_presences() -> QuerySet[Presence]:
    return Presence.objects.filter(recent("seen_at", PRESENCE_TIMEOUT))


def record_presence(*, slide: Slide, user: User, x: float, y: float) -> None:
    """Note where somebody is looking. On her arrival, the slide's overlay moves to the front of the queue."""
    fields = {"x": x, "y": y, "seen_at": timezone.now()}
    was_present = active_presences().filter(slide=slide, user=user).update(**fields)
    if was_present:
        return
    Presence.objects.update_or_create(user=user, slide=slide, defaults=fields)
    newest = slide.project.versions.only("project", "number", "round", "gate").first()
    if newest:
        _request_urgently(newest, slide)


def request_overlay(version: ModelVersion, slide: Slide) -> None:
    """Queue a prediction that somebody is waiting to see. Safe to repeat. Raises if it would fail as it did before."""
    job = last_job_for(version, slide)
    if job and job.state == JobState.FAILED and would_fail_again(job, version, slide):
        raise CoverslipError(f"{version} could not predict this slide. {job.cause}")
    has_begun = job and job.active and job.attempt
    if not has_begun:
        _request_urgently(version, slide)


def _request_urgently(version: ModelVersion, slide: Slide) -> None:
    finished = version.predictions.filter(slide=slide).finished()
    if finished.exists():  # as is usual, and then no write lock is needed
        return
    require_kept(version)
    with transaction.atomic():
        if not finished.exists():
            round_job = Job.objects.filter(round__version=version).first()
            _request(version, [slide], priorities.IN_VIEW, round_job)


@transaction.atomic
def request_predictions(project: Project, *, parent: Job | None, only_open: bool = False) -> None:
    """Queue whatever the newest and the promoted version have not finished, and drop work for all others.

    What has failed is left out until its files change.
    """
    newest = project.versions.all()[:1]
    promoted = project.versions.filter(promoted=True)
    versions = list(dict.fromkeys([*newest, *promoted]))
    _stop_other_predictions(project, versions)
    open_slides = active_presences().filter(slide__project=project).values("slide")
    slides = project.slides.only("project", "name", "sha256", "mpp", "stain", "cell_px")
    for version in versions:
        missing = slides.exclude(pk__in=_complete_predictions(version).values("slide"))
        priority = priorities.IN_VIEW if version == versions[0] else priorities.OPEN_SLIDE
        _request(version, missing.filter(pk__in=open_slides), priority, parent)
        if only_open:
            continue
        if version.promoted:
            _request(version, missing.filter(label=""), priorities.SCREENING, parent)
        elif project.rounds.filter(version=version, automatic=True).exists():
            missing = reviewable_slides(missing)
        # Rounds may come faster than all slides are predicted, so those that have waited longest go first.
        stalest = missing.annotate(last=Max("predictions__version__number", default=0)).order_by("last", "id")
        _request(version, stalest, priorities.BACKGROUND, parent)


def _stop_other_predictions(project: Project, versions: list[ModelVersion]) -> None:
    """Stop the prediction jobs of all other versions, except those for a pinned prediction."""
    pins = PinnedPrediction.objects.filter(version__project=project).exclude(version__in=versions)
    pinned_keys = [_merge_key(pin.version_id, pin.slide) for pin in pins.select_related("slide")]
    version_ids = [version.pk for version in versions]
    active = project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES)
    unwanted = active.exclude(arguments__version__in=version_ids).exclude(merge_key__in=pinned_keys)
    unwanted.filter(state=JobState.QUEUED, attempt=0).delete()  # or every quick round would leave a row for each slide
    stop_jobs(unwanted)


def _complete_predictions(version: ModelVersion) -> QuerySet[Prediction]:
    """The finished predictions, less those whose call waits for an inspection that the version is able to make."""
    finished = version.predictions.finished()
    if version.card.call_rule.reference:
        return finished.exclude(AWAITS_INSPECTION)
    return finished


@transaction.atomic
def pin_predictions(version: ModelVersion, slides: Sequence[Slide]) -> None:
    """Predict these slides with this version where that has not been done, and never drop the result.

    A person asks for this, so what has failed is tried again.
    """
    require_kept(version)
    pins = [PinnedPrediction(version=version, slide=slide) for slide in slides]
    PinnedPrediction.objects.bulk_create(pins, ignore_conflicts=True)
    missing_ids = unpredicted_slide_ids(version, {slide.pk for slide in slides})
    missing = [slide for slide in slides if slide.pk in missing_ids]
    _submit(version, missing, priorities.PINNED, None)


def unpredicted_slide_ids(version: ModelVersion, slides: set[int]) -> set[int]:
    """The ids of those slides that lack a finished prediction, or have shapes that the version has yet to classify."""
    classified_shapes = dict(_complete_predictions(version).filter(slide__in=slides).values_list("slide", "named"))
    missing = slides - classified_shapes.keys()
    if version.card.trained_method.names_objects:
        shapes = Revision.objects.classed().filter(slide__in=list(classified_shapes))
        for slide_id, shape_id in shapes.values_list("slide", "shape"):
            if str(shape_id) not in classified_shapes[slide_id]:
                missing.add(slide_id)
    return missing


def _request(version: ModelVersion, slides: Iterable[Slide], priority: int, parent: Job | None) -> None:
    """Submit jobs for these slides, except where the last one failed and would fail again."""
    failed = last_failures(version.project).filter(arguments__version=version.pk)
    failures = {job.merge_key: job for job in failed}
    worth_trying = []
    for slide in slides:
        failure = failures.get(_merge_key(version.pk, slide))
        if failure is None or not would_fail_again(failure, version, slide):
            worth_trying.append(slide)
    _submit(version, worth_trying, priority, parent)


def _submit(version: ModelVersion, slides: Sequence[Slide], priority: int, parent: Job | None) -> None:
    if not slides:
        return
    _drop_failures(version, {slide.pk for slide in slides})
    drafts = [_draft_job(version, slide) for slide in slides]
    submit_many(PREDICT_SLIDE, drafts, project=version.project, priority=priority, parent=parent)


def _draft_job(version: ModelVersion, slide: Slide) -> Job:
    return Job(
        title=f"Version {version.number} on {slide.reference}",
        arguments=PredictSlideArguments(version=version.pk, slide=slide.pk),
        merge_key=_merge_key(version.pk, slide),
    )


def _drop_failures(version: ModelVersion, slide_ids: set[int]) -> None:
    """A new try takes the place of the failed ones, so that a failure is shown once."""
    failed = failed_jobs(version.project).filter(arguments__version=version.pk)
    for slide_id in slide_ids.intersection(failed.values_list("arguments__slide", flat=True)):
        failed.filter(arguments__slide=slide_id).delete()


def _merge_key(version_id: int, slide: Slide) -> str:
    key = f"predict:{version_id}:{slide.pk}:{slide.mpp}:{slide.stain}"
    if slide.cell_px:
        key += f":{slide.cell_px}"
    return key


def last_job_for(version: ModelVersion, slide: Slide) -> Job | None:
    return Job.objects.filter(merge_key=_merge_key(version.pk, slide)).first()


def invalidate_object_counts(slide: Slide) -> None:
    """Mark the slide's cached object counts as outdated.

    Call in the transaction that finishes or removes a prediction, or that changes the slide's gallery objects.
    """
    Slide.objects.filter(pk=slide.pk).update(predicted=F("predicted") + 1)


@transaction.atomic
def delete_predictions(slide: Slide) -> None:
    """Delete all predictions of a slide that is erased, or whose pixel size, cell size or stain is corrected."""
    if slide.pinned_predictions.exists():
        raise CoverslipError(f"A study uses a prediction of {slide.name}, so the slide must stay as it is.")
    stop_jobs(slide.project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES, arguments__slide=slide.pk))
    slide.predictions.all().delete()
    invalidate_object_counts(slide)
    slide.review_items.filter(answer="").delete()
    slide.gallery_objects.update(current=False)
    folder = slide_predictions_folder(slide.project_id, slide.pk)
    transaction.on_commit(partial(shutil.rmtree, folder, ignore_errors=True))


def shown_predictions(slide: Slide) -> list[Prediction]:
    """The predictions for the viewer: the newest that has anything to show, and the promoted version's."""
    if slide.hides_predictions:
        return []
    begun = slide.predictions.filter(Q(regions_done__gt=0) | ~Q(call="")).order_by("-version__number")
    wanted = begun.filter(Q(pk__in=begun.values("pk")[:1]) | Q(version__promoted=True))
    return list(wanted.select_related("version").defer("named", "grounds", "version__evaluation", "version__gate"))
