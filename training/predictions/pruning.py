"""Removing old overlays. A pruned one is predicted again if somebody asks for it."""

import shutil
import uuid
from functools import partial
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from coverslip.jobs.models import ACTIVE
from coverslip.projects.access import lock
from coverslip.slides.models import Slide
from training.predictions.models import prediction_folder

NEWEST_KEPT, PROMOTED_KEPT = 2, 2
GOING = ".pruned-"


def prune_overlays(slide: Slide) -> None:
    """Call with the project locked. The files follow once the rows are gone for good."""
    numbers = _wanted_versions(slide)
    slide.predictions.exclude(version__number__in=numbers).delete()
    if _folders_of_others(slide, numbers) or _going(slide):
        transaction.on_commit(partial(_remove_folders, slide))


def _wanted_versions(slide: Slide) -> set[int]:
    """The numbers of the newest, the last promoted, what studies use, and work in hand."""
    versions = slide.project.versions
    complete = slide.predictions.exclude(call="").order_by("-version__number")
    jobs = slide.project.jobs.filter(state__in=ACTIVE, arguments__has_key="version")
    busy = jobs.filter(Q(arguments__slide=slide.pk) | ~Q(arguments__has_key="slide")).values_list(
        "arguments", flat=True
    )
    in_hand = Q(pk__in=[arguments["version"] for arguments in busy]) | Q(round__job__state__in=ACTIVE)
    return {
        *complete.values_list("version__number", flat=True)[:NEWEST_KEPT],
        *versions.exclude(promoted_at=None).order_by("-promoted_at").values_list("number", flat=True)[:PROMOTED_KEPT],
        *slide.pinned_predictions.values_list("version__number", flat=True),
        *versions.filter(in_hand).values_list("number", flat=True),
        *versions.values_list("number", flat=True)[:1],
    }


def _folders(slide: Slide, pattern: str) -> list[Path]:
    return list(prediction_folder(slide.project_id, 0, slide.pk, None).parent.glob(pattern))


def _going(slide: Slide) -> list[Path]:
    """Also those that a crash has left."""
    return _folders(slide, f"{GOING}*")


def _folders_of_others(slide: Slide, numbers: set[int]) -> list[Path]:
    """By folder, because calibration leaves some that never got a row."""
    folders = _folders(slide, "[0-9]*-*")
    return [folder for folder in folders if int(folder.name.partition("-")[0]) not in numbers]


def _remove_folders(slide: Slide) -> None:
    with transaction.atomic():
        lock(slide.project)
        # Somebody may have asked for one of them again since.
        numbers = _wanted_versions(slide) | set(slide.predictions.values_list("version__number", flat=True))
        # Renamed first, so that a new prediction cannot resume from a folder that is half gone.
        for folder in _folders_of_others(slide, numbers):
            folder.rename(folder.with_name(f"{GOING}{uuid.uuid4().hex}"))
    for folder in _going(slide):
        shutil.rmtree(folder, ignore_errors=True)
