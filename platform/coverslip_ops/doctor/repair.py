"""Repairing damaged files from a backup, where it has the same content, and predictions by making them again."""

from contextlib import suppress
from pathlib import Path

from django.db import transaction

from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums
from coverslip_ops.backup.file_restore import place_file
from coverslip_ops.backup.inventory import StoredFolder
from coverslip_ops.backup.manifest import Listing
from coverslip_ops.backup.store import BackupStore, open_store
from coverslip_ops.doctor.file_checks import FolderCondition, flawed_folders, inspect_folder
from training.predictions.failures import failed_jobs
from training.predictions.scheduling import delete_predictions, request_predictions


def repair(conditions: dict[StoredFolder, FolderCondition], backup: Path | None, passphrase: str | None) -> list[str]:
    """Updates `conditions`, and returns a sentence for each thing that it did or could not do."""
    notes = []
    if backup:
        notes += _repair_from_backup(conditions, open_store(backup, passphrase))
    notes += _drop_damaged_predictions(conditions)
    return notes


def _repair_from_backup(conditions: dict[StoredFolder, FolderCondition], store: BackupStore) -> list[str]:
    listings = store.require_manifest().folders
    notes = []
    for folder in flawed_folders(conditions):
        if not folder.finished or folder.name not in listings:
            continue
        _restore_files(store, store.document(listings[folder.name]), folder, conditions[folder])
        conditions[folder] = inspect_folder(folder, hashing=True)
        if not conditions[folder].flawed:
            notes.append(f"{folder.title} has been repaired from the backup.")
            _retry_failed_predictions(folder)
    return notes


def _restore_files(store: BackupStore, listing: Listing, folder: StoredFolder, condition: FolderCondition) -> None:
    checksums = listing.get(CHECKSUMS_FILE)
    if condition.missing == [CHECKSUMS_FILE] and isinstance(checksums, dict) and store.is_whole(checksums["sha256"]):
        place_file(store, checksums, folder.path / CHECKSUMS_FILE)
        condition = inspect_folder(folder, hashing=True)
    recorded = read_checksums(folder.path) or {}
    for name in (*condition.missing, *condition.changed):
        if name not in recorded or name not in listing:
            continue
        entry = listing[name]
        path = folder.path / name
        if isinstance(entry, str):
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.symlink_to(entry)
        elif entry["sha256"] == recorded[name] and store.is_whole(entry["sha256"]):
            place_file(store, entry, path)


@transaction.atomic
def _retry_failed_predictions(repaired: StoredFolder) -> None:
    """They may have failed for want of this slide's or this model's files."""
    if repaired.kind == "slide":
        project = Project.objects.filter(slides=repaired.pk).first()
    elif repaired.kind == "version":
        project = Project.objects.filter(versions=repaired.pk).first()
    else:
        return
    if project and failed_jobs(project).exists():
        lock_project(project)
        request_predictions(project, parent=None)


def _drop_damaged_predictions(conditions: dict[StoredFolder, FolderCondition]) -> list[str]:
    notes = []
    for folder in flawed_folders(conditions):
        if folder.kind != "prediction":
            continue
        try:
            _predict_again(folder)
        except CoverslipError as error:
            notes.append(f"{folder.title} cannot be made again. {error}")
        else:
            conditions[folder] = FolderCondition()
            notes.append(f"{folder.title} has been dropped. A worker will predict the slide again.")
    return notes


@transaction.atomic
def _predict_again(folder: StoredFolder) -> None:
    slide = Slide.objects.filter(predictions=folder.pk).first()
    if slide:
        lock_project(slide.project)
        delete_predictions(slide)
        request_predictions(slide.project, parent=None)
