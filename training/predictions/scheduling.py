"""Which predictions are wanted: the newest version's for overlays, the promoted one's for calls."""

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
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.jobs.queue import stop_jobs, submit_many
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training import priorities
from training.methods.calls.rule import NOT_INSPECTED
from training.predictions.failures import failed_jobs, last_failures, would_fail_again
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.models import PinnedPrediction, Prediction, Presence, prediction_folder
from training.review.selection import open_to_review
from training.versions.models import ModelVersion

PRESENT_FOR = timedelta(seconds=30)


def active_presences() -> QuerySet[Presence]:
    return Presence.objects.filter(seen_at__gt=timezone.now() - PRESENT_FOR)


def record_presence(*, slide: Slide, user: User, x: float, y: float) -> None:
    """Note where somebody is looking. On her arrival, the slide's overlay moves to the front of the queue."""
    now = {"x": x, "y": y, "seen_at": timezone.now()}
    if not active_presences().filter(slide=slide, user=user).update(**now):
        Presence.objects.update_or_create(user=user, slide=slide, defaults=now)
        if newest := slide.project.versions.only("project", "number", "round").first():
            _hurry(newest, slide)


def request_overlay(version: ModelVersion, slide: Slide) -> None:
    """For somebody who is waiting to see it, and may ask again and again."""
    last = last_job_for(version, slide)
    if last and last.state == State.FAILED and would_fail_again(last, version, slide):
        raise CoverslipError(f"{version} could not predict this slide. {last.cause}")
    if not (last and last.active and last.attempt):
        _hurry(version, slide)


def _hurry(version: ModelVersion, slide: Slide) -> None:
    finished = version.predictions.filter(slide=slide).exclude(call="")
    if finished.exists():  # as is usual, and then no write lock is needed
        return
    with transaction.atomic():
        if not finished.exists():
            _request(version, [slide], priorities.IN_VIEW, Job.objects.filter(round__version=version).first())


@transaction.atomic
def request_predictions(project: Project, *, parent: Job | None, only_open: bool = False) -> None:
    """Queue whatever the newest and the promoted version have not finished, and drop work for all others.

    What has failed is left out until its files change.
    """
    versions = list(dict.fromkeys([*project.versions.all()[:1], *project.versions.filter(promoted=True)]))
    kept = (
        PinnedPrediction.objects.filter(version__project=project).exclude(version__in=versions).select_related("slide")
    )
    unwanted = (
        project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE)
        .exclude(arguments__version__in=[version.pk for version in versions])
        .exclude(merge_key__in=[_merge_key(ModelVersion(pk=each.version_id), each.slide) for each in kept])
    )
    unwanted.filter(state=State.QUEUED, attempt=0).delete()  # or every quick round would leave a row for each slide
    stop_jobs(unwanted)
    open_now = active_presences().filter(slide__project=project).values("slide")
    for version in versions:
        slides = project.slides.only("project", "name", "sha256", "mpp", "stain", "cell_px")
        missing = slides.exclude(pk__in=_settled(version).values("slide"))
        urgency = priorities.IN_VIEW if version == versions[0] else priorities.OPEN
        _request(version, missing.filter(pk__in=open_now), urgency, parent)
        if only_open:
            continue
        if version.promoted:
            _request(version, missing.filter(label=""), priorities.SCREENING, parent)
        elif project.rounds.filter(version=version, automatic=True).exists():
            missing = open_to_review(missing)
        # Rounds may come faster than all slides are predicted, so those that have waited longest go first.
        stalest = missing.annotate(last=Max("predictions__version__number", default=0)).order_by("last", "id")
        _request(version, stalest, priorities.BACKGROUND, parent)


def _settled(version: ModelVersion) -> QuerySet[Prediction]:
    """The finished ones, less those whose call waits for an inspection that the version is able to make."""
    finished = version.predictions.exclude(call="")
    return finished.exclude(reason=NOT_INSPECTED) if version.card.call_rule.reference else finished


@transaction.atomic
def pin_predictions(version: ModelVersion, slides: Sequence[Slide]) -> None:
    """Predict these slides with this version where that has not been done, and never drop the result.

    A person asks for this, so what has failed is tried again.
    """
    PinnedPrediction.objects.bulk_create(
        (PinnedPrediction(version=version, slide=slide) for slide in slides), ignore_conflicts=True
    )
    missing = unpredicted(version, {slide.pk for slide in slides})
    _submit(version, [slide for slide in slides if slide.pk in missing], priorities.KEPT, None)


def unpredicted(version: ModelVersion, slides: set[int]) -> set[int]:
    """Those without a finished prediction, or with objects that have been drawn since it classified the others."""
    named = dict(_settled(version).filter(slide__in=slides).values_list("slide", "named"))
    drawn = Revision.objects.classed().filter(
        slide__in=list(named) if version.card.trained_method.names_objects else []
    )
    return slides - named.keys() | {
        pk for pk, shape in drawn.values_list("slide", "shape") if str(shape) not in named[pk]
    }


def _request(version: ModelVersion, slides: Iterable[Slide], priority: int, parent: Job | None) -> None:
    failures = {job.merge_key: job for job in last_failures(version.project).filter(arguments__version=version.pk)}

    def is_hopeless(slide: Slide) -> bool:
        failure = failures.get(_merge_key(version, slide))
        return failure is not None and would_fail_again(failure, version, slide)

    _submit(version, [slide for slide in slides if not is_hopeless(slide)], priority, parent)


def _submit(version: ModelVersion, slides: Iterable[Slide], priority: int, parent: Job | None) -> None:
    drafts = [
        Job(
            title=f"Version {version.number} on {slide.reference}",
            arguments={"version": version.pk, "slide": slide.pk},
            merge_key=_merge_key(version, slide),
        )
        for slide in slides
    ]
    if drafts:
        _drop_failures(version, {draft.arguments["slide"] for draft in drafts})
        submit_many(PREDICT_SLIDE, drafts, project=version.project, priority=priority, parent=parent)


def _drop_failures(version: ModelVersion, slide_ids: set[int]) -> None:
    """A new try takes the place of the failed ones, so that a failure is shown once."""
    failed = failed_jobs(version.project).filter(arguments__version=version.pk)
    for slide_id in slide_ids.intersection(failed.values_list("arguments__slide", flat=True)):
        failed.filter(arguments__slide=slide_id).delete()


def _merge_key(version: ModelVersion, slide: Slide) -> str:
    return f"predict:{version.pk}:{slide.pk}:{slide.mpp}:{slide.stain}" + f":{slide.cell_px}" * bool(slide.cell_px)


def last_job_for(version: ModelVersion, slide: Slide) -> Job | None:
    return Job.objects.filter(merge_key=_merge_key(version, slide)).first()


def note_predicted(slide: Slide) -> None:
    """Call in the transaction that finishes or removes a prediction, or changes sightings. It outdates the census."""
    Slide.objects.filter(pk=slide.pk).update(predicted=F("predicted") + 1)


@transaction.atomic
def delete_predictions(slide: Slide) -> None:
    """For when the slide goes, or its pixel size, cell size or stain turns out to be another."""
    if slide.pinned_predictions.exists():
        raise CoverslipError(f"A study uses a prediction of {slide.name}, so the slide must stay as it is.")
    stop_jobs(slide.project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE, arguments__slide=slide.pk))
    slide.predictions.all().delete()
    note_predicted(slide)
    slide.review_items.filter(answer="").delete()
    slide.gallery_objects.update(current=False)
    folder = prediction_folder(slide.project_id, 0, slide.pk, None).parent
    transaction.on_commit(partial(shutil.rmtree, folder, ignore_errors=True))


def shown_predictions(slide: Slide) -> list[Prediction]:
    """The newest that has anything to show, which is the overlay, and the promoted version's if that is another."""
    if slide.hides_predictions:
        return []
    begun = slide.predictions.filter(Q(regions_done__gt=0) | ~Q(call="")).order_by("-version__number")
    wanted = begun.filter(Q(pk__in=begun.values("pk")[:1]) | Q(version__promoted=True))
    return list(wanted.select_related("version").defer("named", "grounds", "version__evaluation", "version__gate"))
