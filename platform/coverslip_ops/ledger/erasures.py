"""Erasing again after a restore, by the ordinary eraser.

An entry lists slides, as those may have been in other cases at the time of the backup, or not yet imported.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from coverslip.jobs.models import Job
from coverslip.jobs.queue import stop_jobs
from coverslip.jobs.waiting import wait_for
from coverslip.projects.models import Case, Project
from coverslip.slides.models import Folder, Slide
from coverslip.storage.files import file_sha256
from coverslip_ops.erasure import file_cleanup, incoming_files
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.erasure.file_search import FileSearch
from coverslip_ops.erasure.projects import remove_project
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_ops.erasure.waiting_files import remove_matches
from coverslip_ops.ingest.watched_folders import ERASED
from coverslip_ops.ledger.entries import Entry, Row
from coverslip_ops.ledger.files import home_ledger
from studies.reports.vote_table_uploads import delete_analysis


def describe(subject: Case | Slide) -> tuple[list[Row], dict[str, Any]]:
    """With keyed hashes of the files, and their stamps in watched folders, to know them if they are still to come."""
    target = ErasureTarget.of(subject)
    arrivals = incoming_files.find_arrivals(subject.project, target)
    slides = Slide.objects.filter(pk__in=target.slides).order_by("pk")
    rows = [subject.project, *slides, *{arrival.folder for arrival in arrivals}]
    details = {
        "files": sorted(map(home_ledger().keyed_hash, target.digests)),
        "stamps": sorted(arrival.stamp for arrival in arrivals),
    }
    return list(map(Row.of, rows)), details


def erase_slides(entry: Entry) -> bool:
    project = entry.find(Project).first()
    if project is None:
        return False
    slide_ids = set(entry.find(Slide).values_list("pk", flat=True))
    subjects: list[Case | Slide] = []
    for case in project.cases.filter(slides__in=slide_ids).distinct():
        is_whole_case = entry.action == "erased case" and not case.slides.exclude(pk__in=slide_ids).exists()
        subjects += [case] if is_whole_case else case.slides.filter(pk__in=slide_ids)
    for subject in subjects:
        wait_for(erase(subject=subject, by=None))
    project.file_notes.filter(slide=None).delete()  # a file of hers may have failed before her slide came
    _keep_out_of_watched_folders(entry)
    came_later = len(slide_ids) < len(entry.details["files"])
    was_waiting = came_later and _drop_waiting_uploads(project, entry.details["files"])
    return bool(subjects) or was_waiting


def _keep_out_of_watched_folders(entry: Entry) -> None:
    for folder in entry.find(Folder):
        folder.arrivals.filter(stamp__in=entry.details["stamps"]).delete()
        for stamp in set(entry.details["stamps"]):
            folder.arrivals.create(name=ERASED + stamp, stamp=stamp, since=timezone.now(), taken=True)


def _drop_waiting_uploads(project: Project, file_hashes: Collection[str]) -> bool:
    """A file that was waiting for its import at the time of the backup would be imported again."""
    paths = _uploaded_files(file_hashes)
    names = [path.name for path in paths]
    names += [upload.name for upload in project.uploads.all() if upload.path in paths]
    if not names:
        return False
    target = ErasureTarget(noun="slide", number=0, split="", day="", slides=[], slide_names=names, digests=[])
    matcher = target.name_matcher(project)
    with transaction.atomic():
        dropped_paths = incoming_files.drop_uploads(project, matcher)
        folders = incoming_files.drop_files_from_jobs(project, target, matcher)
    for path in dropped_paths:
        file_cleanup.remove(path)
    search = FileSearch(matcher, digests=[], sizes=[])
    for folder in folders:
        remove_matches(folder, search)
    return bool(dropped_paths or folders)


def _uploaded_files(file_hashes: Collection[str]) -> list[Path]:
    ledger = home_ledger()
    paths = []
    for path in (settings.HOME / "uploads").rglob("*"):
        if path.is_file() and ledger.keyed_hash(file_sha256(path)) in file_hashes:
            paths.append(path)
    return paths


def delete_project(entry: Entry) -> bool:
    """Any work that the backup has in it had been deleted by then, or the project could not have been."""
    project = entry.find(Project).first()
    if project:
        remove_project(project=project, by=None)
    return project is not None


def delete_vote_analysis(entry: Entry) -> bool:
    stop_jobs(entry.find(Job))
    job = entry.find(Job).first()
    if job:
        delete_analysis(job=job, by=None)
    return job is not None
