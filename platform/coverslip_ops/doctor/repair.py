"""Putting damaged files right: from a backup, where it has the very content, and predictions by making them again."""

from contextlib import suppress
from pathlib import Path

from django.db import transaction

from coverslip.errors import CoverslipError
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.checksums import CHECKSUMS_FILE, read_checksums
from coverslip_ops.backup.file_restore import place_file
from coverslip_ops.backup.inventory import StoredFolder
from coverslip_ops.backup.store import Listing, Store
from coverslip_ops.doctor.file_checks import Condition, condition_of
from training.predictions.failures import failed_jobs
from training.predictions.scheduling import delete_predictions, request_predictions


def repair(found: dict[StoredFolder, Condition], backup: Path | None) -> list[str]:
    """Brings `found` up to date, and returns a sentence for each thing that it did or could not do."""
    store, done = backup and Store(backup), []
    folders = store.whole_manifest().folders if store else {}
    for holding in [holding for holding, condition in found.items() if condition.flawed and holding.finished]:
        if store and holding.name in folders:
            _take_from(store, store.document(folders[holding.name]), holding, found[holding])
            found[holding] = condition_of(holding, hashing=True)
            if not found[holding].flawed:
                done.append(f"{holding.title} has been repaired from the backup.")
                _retry_predictions(holding)
    for holding in [holding for holding, condition in found.items() if condition.flawed]:
        if holding.kind == "prediction":
            try:
                _predict_again(holding)
                found[holding] = Condition()
                done.append(f"{holding.title} has been dropped. A worker will predict the slide again.")
            except CoverslipError as error:
                done.append(f"{holding.title} cannot be made again. {error}")
    return done


def _take_from(store: Store, listing: Listing, holding: StoredFolder, condition: Condition) -> None:
    hashes = listing.get(CHECKSUMS_FILE)
    if condition.missing == [CHECKSUMS_FILE] and isinstance(hashes, dict) and store.is_whole(hashes["sha256"]):
        place_file(store, hashes, holding.path / CHECKSUMS_FILE)
        condition = condition_of(holding, hashing=True)
    recorded = read_checksums(holding.path) or {}
    for name in (name for name in (*condition.missing, *condition.changed) if name in recorded and name in listing):
        entry, path = listing[name], holding.path / name
        if isinstance(entry, str):
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                path.symlink_to(entry)
        elif entry["sha256"] == recorded[name] and store.is_whole(entry["sha256"]):
            place_file(store, entry, path)


@transaction.atomic
def _retry_predictions(repaired: StoredFolder) -> None:
    """Those that have failed for want of its files."""
    owner = {"slide": "slides", "version": "versions"}.get(repaired.kind)
    project = Project.objects.filter(**{owner: repaired.pk}).first() if owner else None
    if project and failed_jobs(project).exists():
        lock(project)
        request_predictions(project, parent=None)


@transaction.atomic
def _predict_again(holding: StoredFolder) -> None:
    if slide := Slide.objects.filter(predictions=holding.pk).first():
        lock(slide.project)
        delete_predictions(slide)
        request_predictions(slide.project, parent=None)
