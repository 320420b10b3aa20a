"""Listing a backup's generations, and deleting those that are no longer wanted."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.utils import timezone

from coverslip.wording import counted, listed
from coverslip_ops.backup.errors import explain_os_errors
from coverslip_ops.backup.manifest import Generation, Manifest, local_time
from coverslip_ops.backup.objects import DamagedBackup
from coverslip_ops.backup.store import BackupStore, open_store

KEPT_LATEST = 7
KEPT_BY_PERIOD = {"%Y-%m-%d": 7, "%G-%V": 4}
"""Of how many days, and of how many weeks, the last generation is kept. Only those with a backup count."""


def list_generations(folder: Path, *, passphrase: str | None = None) -> dict[str, Any]:
    lines = []
    rows = []
    with explain_os_errors():
        store = open_store(folder, passphrase)
        for generation in store.require_generations():
            row: dict[str, Any] = {"number": generation.number, "made_at": generation.made_at}
            try:
                manifest = store.manifest_of(generation)
                row |= {"version": manifest.version, "rows": manifest.row_count, "slides": _slide_count(manifest)}
                content = f"{counted(row['slides'], 'slide')}, {counted(row['rows'], 'row')}, version {row['version']}"
            except DamagedBackup:
                content = "damaged"
            rows.append(row)
            lines.append(f"{generation.number:5}  {local_time(generation.made_at)}  {content}")
    return {"summary": "\n".join(lines), "generations": rows, "encrypted": bool(store.cipher)}


def _slide_count(manifest: Manifest) -> int:
    return manifest.tables["slides_slide"]["rows"]


def prune_backup(folder: Path, *, keep: int, passphrase: str | None = None) -> dict[str, Any]:
    """Keep only the newest generations."""
    with explain_os_errors():
        store = open_store(folder, passphrase)
        store.require_generations()
        with store.locked():
            notes = prune(store, keep=keep, keep_erased=True)
            numbers = [generation.number for generation in store.generations()]
    return {"summary": f"{store.folder} holds {counted(len(numbers), 'generation')}.", "notes": notes, "kept": numbers}


def prune(store: BackupStore, *, keep: int | None = None, keep_erased: bool = False) -> list[str]:
    """Call with the store locked. The newest generation always stays. Returns notes on deletions that may surprise."""
    *older, newest = _wanted(store.generations(), keep)
    listings: set[str] = set()
    needed = _needed_objects(store, newest, listings)
    erasures = store.manifest_of(newest).erasures
    kept = []
    outdated = []
    damaged = []
    for generation in older:
        try:
            if not keep_erased and not _is_clear_of(store.manifest_of(generation), erasures):
                outdated.append(generation)
                continue
            needed |= _needed_objects(store, generation, listings)
            kept.append(generation)
        except DamagedBackup:
            damaged.append(generation)
    store.write_label([*kept, newest])
    store.delete_objects_except(needed)  # only now, so that a crash leaves every listed generation whole
    return _deletion_notes(outdated, "which may have held erased cases") + _deletion_notes(damaged, "found damaged")


def _wanted(generations: Sequence[Generation], keep: int | None) -> list[Generation]:
    if keep:
        return list(generations[-keep:])
    wanted = set(generations[-KEPT_LATEST:])
    for period_format, count in KEPT_BY_PERIOD.items():
        last_by_period = {}
        for generation in generations:
            made_at = timezone.localtime(datetime.fromisoformat(generation.made_at))
            last_by_period[made_at.strftime(period_format)] = generation
        wanted.update(list(last_by_period.values())[-count:])
    return sorted(wanted, key=lambda generation: generation.number)


def _is_clear_of(manifest: Manifest, erasures: Sequence[str] | None) -> bool:
    """Whether a generation is sure to hold nothing that has been erased by the time of the newest."""
    if manifest.erasures is None or erasures is None:
        return False
    return set(erasures) <= set(manifest.erasures)


def _needed_objects(store: BackupStore, generation: Generation, listings_read: set[str]) -> set[str]:
    """Without the files of `listings_read`, to which this generation's are added if all of them are whole."""
    manifest = store.manifest_of(generation)
    listings = set(manifest.folders.values()) - listings_read
    needed = {generation.manifest, *listings}
    needed.update(table["sha256"] for table in manifest.tables.values())
    for listing in listings:
        for entry in store.document(listing).values():
            if isinstance(entry, dict):
                needed.add(entry["sha256"])
    listings_read |= listings
    return needed


def _deletion_notes(generations: Sequence[Generation], reason: str) -> list[str]:
    if not generations:
        return []
    numbers = listed(str(generation.number) for generation in generations)
    return [f"Deleted {counted(len(generations), 'earlier generation')} ({numbers}), {reason}."]


def readable_manifests(store: BackupStore) -> list[Manifest]:
    """Oldest first. A damaged generation must not stand in the way of restoring another."""
    manifests = []
    for generation in store.generations():
        with suppress(DamagedBackup):
            manifests.append(store.manifest_of(generation))
    return manifests
