"""Removing old overlays. A pruned one is predicted again if somebody asks for it."""

import shutil
import uuid
from functools import partial
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from annotations.import_export.bulk_insert import let_others_write
from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.access import lock_project
from coverslip.slides.models import Slide
from training.predictions.finding_rows import deletion_steps, has_many_findings
from training.predictions.models import Prediction, slide_predictions_folder

NEWEST_KEPT = 2
PROMOTED_KEPT = 2
TRASH_PREFIX = ".pruned-"


def prune_overlays(slide: Slide) -> None:
    """Delete the slide's predictions that nothing needs, and their files on commit. Call with the project locked."""
    kept_numbers = _versions_to_keep(slide)
    for prediction in slide.predictions.exclude(version__number__in=kept_numbers).only("slide", "version"):
        if has_many_findings(prediction):
            # Unfinished, nothing shows or counts it while its findings go.
            slide.predictions.filter(pk=prediction.pk).update(call="", reason="", score=None, regions_done=0)
            transaction.on_commit(partial(_delete_in_steps, slide, prediction))
        else:
            prediction.delete()
    if _obsolete_folders(slide, kept_numbers) or _trash_folders(slide):
        transaction.on_commit(partial(_remove_folders, slide))


def _delete_in_steps(slide: Slide, prediction: Prediction) -> None:
    """Stops if somebody asks for the prediction again. What a crash leaves goes with the slide's next pruning."""
    for step in deletion_steps(prediction):
        with transaction.atomic():
            if not _is_still_unwanted(slide, prediction):
                return
            prediction.findings.filter(step).delete()
        let_others_write()
    with transaction.atomic():
        if _is_still_unwanted(slide, prediction):
            prediction.delete()


def _is_still_unwanted(slide: Slide, prediction: Prediction) -> bool:
    """Locks the project."""
    lock_project(slide.project)
    untouched = slide.predictions.filter(pk=prediction.pk, call="", regions_done=0)
    return untouched.exclude(version__number__in=_versions_to_keep(slide)).exists()


def _versions_to_keep(slide: Slide) -> set[int]:
    """The numbers of the newest versions, the last promoted ones, and those that studies or active jobs use."""
    versions = slide.project.versions
    finished = slide.predictions.finished().order_by("-version__number")
    once_promoted = versions.exclude(promoted_at=None).order_by("-promoted_at")
    in_use = versions.filter(Q(pk__in=_version_ids_of_active_jobs(slide)) | Q(round__job__state__in=ACTIVE_STATES))
    return {
        *finished.values_list("version__number", flat=True)[:NEWEST_KEPT],
        *once_promoted.values_list("number", flat=True)[:PROMOTED_KEPT],
        *slide.pinned_predictions.values_list("version__number", flat=True),
        *in_use.values_list("number", flat=True),
        *versions.values_list("number", flat=True)[:1],
    }


def _version_ids_of_active_jobs(slide: Slide) -> list[int]:
    """Jobs for another slide do not count. Jobs for no slide in particular do."""
    jobs = slide.project.jobs.filter(state__in=ACTIVE_STATES, arguments__has_key="version")
    jobs = jobs.filter(Q(arguments__slide=slide.pk) | ~Q(arguments__has_key="slide"))
    return [arguments["version"] for arguments in jobs.values_list("arguments", flat=True)]


def _find_folders(slide: Slide, pattern: str) -> list[Path]:
    return list(slide_predictions_folder(slide.project_id, slide.pk).glob(pattern))


def _trash_folders(slide: Slide) -> list[Path]:
    """Folders that have been renamed for removal, including those that a crash has left."""
    return _find_folders(slide, f"{TRASH_PREFIX}*")


def _obsolete_folders(slide: Slide, kept_numbers: set[int]) -> list[Path]:
    """The folders of all other versions. They are looked for on disk, because calibration leaves some without a row."""
    obsolete = []
    for folder in _find_folders(slide, "[0-9]*-*"):
        version_number = int(folder.name.partition("-")[0])
        if version_number not in kept_numbers:
            obsolete.append(folder)
    return obsolete


def _remove_folders(slide: Slide) -> None:
    with transaction.atomic():
        lock_project(slide.project)
        # Somebody may have asked for one of them again since.
        kept_numbers = _versions_to_keep(slide)
        kept_numbers.update(slide.predictions.values_list("version__number", flat=True))
        # Renamed first, so that a new prediction cannot resume from a folder that is half gone.
        for folder in _obsolete_folders(slide, kept_numbers):
            folder.rename(folder.with_name(f"{TRASH_PREFIX}{uuid.uuid4().hex}"))
    for folder in _trash_folders(slide):
        shutil.rmtree(folder, ignore_errors=True)
