"""Removing what waits in `uploads/` and holds the target. Reading it takes time, so the erasure's job does that."""

import math
import time
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Min

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.jobs.models import Job, JobState, Queue
from coverslip.jobs.queue import fresh_heartbeat
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import ImportPreview, Upload
from coverslip.slides.uploads import discard_upload
from coverslip_ops.erasure.file_cleanup import remove
from coverslip_ops.erasure.file_search import FileSearch
from coverslip_ops.erasure.incoming_files import empty_import, preview_folders, upload_folders, upload_folders_of
from coverslip_ops.erasure.jobs import ERASE

REQUEST_IDLE_SECONDS = 60


def remove_waiting_files(project: Project, search: FileSearch) -> None:
    """Other files stay, so that their import can go on or be tried again."""
    for upload in project.uploads.all():
        if search.may_be_in(upload.path):
            discard_upload(upload)
    for batch in project.annotation_imports.filter(state=ImportState.PENDING).defer("preview"):
        _drop_import_if_matching(batch, search)
    for folder in upload_folders_of(project.jobs.all(), project.annotation_imports.none()):
        remove_matches(folder, search)
    for leftover in _leftovers():
        if search.matches_under(leftover):
            remove(leftover)


def remove_matches(folder: Path, search: FileSearch) -> None:
    for path in search.matches_under(folder):
        remove(path)


def _drop_import_if_matching(batch: AnnotationImport, search: FileSearch) -> None:
    """A preview is of all its files together, so they go together."""
    folders = upload_folders(batch.paths)
    if any(map(search.matches_under, folders)):
        for folder in folders:
            remove(folder)
        with transaction.atomic():
            lock_project(batch.project)
            empty_import(batch)


def _leftovers() -> list[Path]:
    """What killed jobs and requests have left: no row leads to it, and no running job can have made it."""
    paths = [*(settings.HOME / "uploads").iterdir(), *(settings.HOME / "slides").glob(".*")]
    owned = upload_folders_of(Job.objects.all(), AnnotationImport.objects.all())
    owned |= preview_folders(ImportPreview.objects.all())
    owned |= {upload.path for upload in Upload.objects.all()}
    running = Job.objects.filter(fresh_heartbeat(), state=JobState.RUNNING).exclude(queue=Queue.TRAIN)
    first_start = running.exclude(kind=ERASE.name).aggregate(first=Min("started_at"))["first"]
    job_start = first_start.timestamp() - 1 if first_start else math.inf  # files are stamped by a coarser clock
    return [path for path in paths if path not in owned and _is_idle(path, job_start)]


def _is_idle(path: Path, job_start: float) -> bool:
    """Jobs work in folders. A single file is one that a request was receiving."""
    try:
        changed_at = path.stat().st_mtime
    except FileNotFoundError:
        return False
    return changed_at < (job_start if path.is_dir() else time.time() - REQUEST_IDLE_SECONDS)
