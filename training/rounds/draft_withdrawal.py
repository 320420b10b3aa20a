"""Withdrawing the draft version of a round that was cancelled or failed before it was through the gate."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from coverslip.audit.events import record_event
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from training import priorities
from training.gallery.model_objects import replace_gallery_objects
from training.gallery.samples import choose_offers
from training.methods.inference.summary import Summary
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.pruning import prune_overlays
from training.predictions.scheduling import invalidate_object_counts, request_predictions
from training.review.selection import choose_review_items, replace_review_items
from training.rounds.jobs import RESTORE_OVERLAYS, ROUND, RestoreOverlaysArguments
from training.rounds.models import STOPPED_STATES
from training.splits.locks import unlock_splits
from training.versions.models import ModelVersion
from training.versions.promotion import import_and_calibration_jobs

KEPT_DRAFT_VERDICT = "A draft. Its round stopped before it was through the gate, but other work already rests on it."


def stranded_drafts() -> QuerySet[ModelVersion]:
    """The versions without a verdict whose round has stopped."""
    return ModelVersion.objects.filter(verdict="", round__job__kind=ROUND.name, round__job__state__in=STOPPED_STATES)


def is_withdrawing(project: Project) -> bool:
    """Whether the gallery and the queue may still hold the answers of a stopped round's draft."""
    if stranded_drafts().filter(project=project).exists():
        return True
    return project.jobs.filter(kind=RESTORE_OVERLAYS.name, state__in=ACTIVE_STATES).exists()


def withdraw_stranded_drafts(project: Project | None = None) -> None:
    """Delete stranded drafts, by default in all projects. Their files stay, so that trying a round again is quick."""
    drafts = stranded_drafts()
    if project:
        drafts = drafts.filter(project=project)
    for draft in drafts.select_related("project", "round").defer("round__snapshot"):
        _withdraw(draft)


@transaction.atomic
def _withdraw(draft: ModelVersion) -> None:
    project = draft.project
    lock_project(project)
    assert draft.round is not None
    Job.objects.select_for_update(no_key=True).get(pk=draft.round.job_id)  # keeps "Try again" out meanwhile
    if not stranded_drafts().filter(pk=draft.pk).exists():
        return
    draft.refresh_from_db(fields=["card", "promoted_at"])
    if _is_relied_on(draft):
        draft.verdict = KEPT_DRAFT_VERDICT
        draft.save(update_fields=["verdict"])
        return
    slide_ids = list(draft.predictions.values_list("slide", flat=True))
    project.jobs.filter(kind=PREDICT_SLIDE.name, arguments__version=draft.pk).delete()
    Job.objects.filter(pk=draft.round.job_id).update(priority=priorities.TRAINING)  # for when it is tried again
    unlock_splits(draft)
    record_event(None, "withdrew draft", draft.round)
    title = f"Take back the overlays of version {draft.number}"
    draft.delete()
    if slide_ids:
        submit(
            RESTORE_OVERLAYS,
            project=project,
            title=title,
            arguments=RestoreOverlaysArguments(slides=slide_ids),
            priority=priorities.OPEN_SLIDE,
        )
    request_predictions(project, parent=None)


def _is_relied_on(draft: ModelVersion) -> bool:
    """Whether other work rests on the draft, or its card is the record that it learnt from an erased case."""
    return bool(
        draft.promoted_at
        or draft.card.erased
        or draft.project.rounds.filter(earlier=draft).exists()
        or draft.studies.exists()
        or draft.pinned_predictions.exists()
        or import_and_calibration_jobs(draft).exists()
    )


def run_restore_overlays(run: Run, arguments: RestoreOverlaysArguments) -> dict[str, Any]:
    slides = run.job.project.slides.filter(pk__in=arguments["slides"])
    for done, slide in enumerate(slides):
        run.report(done / len(slides))
        _restore_slide(slide, run)
    return {"summary": "The gallery and the review queue show the version before it again."}


def _restore_slide(slide: Slide, run: Run) -> None:
    """Fill the gallery and the review queue from the slide's newest remaining prediction."""
    finished = slide.predictions.finished().order_by("-version__number")
    prediction = finished.first()
    review_items = []
    offers = []
    if prediction and not prediction.version.discarded:
        summary = Summary(
            score=prediction.score,
            class_scores=prediction.class_scores,
            uncertainty=prediction.uncertainty,
            has_map=any(prediction.folder.glob("map-*")),
        )
        review_items = choose_review_items(prediction, summary)
        offers = choose_offers(prediction)
    with run.fenced(exclusive=True):
        if finished.first() != prediction:  # a newer prediction has replaced them already
            return
        slide.gallery_objects.update(current=False)
        if prediction:
            replace_gallery_objects(prediction, offers)
        replace_review_items(slide, review_items)
        invalidate_object_counts(slide)
        prune_overlays(slide)
