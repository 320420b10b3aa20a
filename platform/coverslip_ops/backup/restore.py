"""Turning a backup into an installation, on either database engine and in this or any later version."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection
from django.utils import timezone

from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, JobState, Worker
from coverslip.projects.models import Project
from coverslip.storage.durable import write_durably
from coverslip.storage.files import read_json, write_json
from coverslip.wording import counted, listed
from coverslip_ops.announcing import skip_mail_since_backup
from coverslip_ops.backup import schema
from coverslip_ops.backup.errors import explain_os_errors
from coverslip_ops.backup.file_restore import ASIDE, place_files, remove_empty_aside_folders, set_aside
from coverslip_ops.backup.generations import readable_manifests
from coverslip_ops.backup.home_marker import mark_in_use
from coverslip_ops.backup.last_backup import record_last_backup
from coverslip_ops.backup.manifest import Manifest, local_time
from coverslip_ops.backup.restore_checks import require_empty_database, require_free_home, require_room, verify_backup
from coverslip_ops.backup.schema import MIGRATE_LOCK, RESTORING_FILE
from coverslip_ops.backup.sequences import continue_after
from coverslip_ops.backup.store import BackupStore, open_store
from coverslip_ops.backup.table_restore import load_tables
from coverslip_ops.ledger.closure import close_all_access, unconfirmed_people
from coverslip_ops.ledger.recovery import RecoveredLedger, begin_line, recover_ledger
from coverslip_ops.ledger.replay import WaysIn, replay


def check_backup(folder: Path, *, generation: int | None = None, passphrase: str | None = None) -> dict[str, Any]:
    with _explain_errors():
        store = open_store(folder, passphrase)
        manifest = _read_manifest(store, generation)
        verify_backup(store, manifest)
    return {"summary": f"The backup of {local_time(manifest.made_at)} is whole.", "made_at": manifest.made_at}


def restore(
    folder: Path,
    *,
    generation: int | None = None,
    passphrase: str | None = None,
    old_home: Path | None = None,
    in_place: bool = False,
    close_access: bool = False,
) -> dict[str, Any]:
    """`in_place` is for a home folder that still has this installation's files, beside an empty database."""
    with _explain_errors(), filelock.FileLock(settings.HOME / MIGRATE_LOCK, timeout=5):
        store = open_store(folder, passphrase)
        manifest = _read_manifest(store, generation)
        manifests = readable_manifests(store)
        ledger = recover_ledger(store.folder, manifest, manifests[-1], old_home)
        _begin(store, manifest, in_place=in_place)
        set_aside()
        file_count, broken_links = place_files(store, manifest)
        _revive_installation(manifest, manifests, ledger)
        outcome = _apply_ledger(ledger, close_access=close_access)
        skip_mail_since_backup()
        outcome["notes"] += begin_line(store.folder, manifest, ledger)
        mark_in_use()
        record_last_backup(store.folder, manifest.made_at)
        os.sync()
        (settings.HOME / RESTORING_FILE).unlink()
    remove_empty_aside_folders()
    outcome["notes"] += _notes_on_files(broken_links)
    amount = f"{counted(manifest.row_count, 'row')} and {counted(file_count, 'file')}"
    summary = f"Restored the backup of {local_time(manifest.made_at)} into {settings.HOME}: {amount}."
    return {"summary": summary, "made_at": manifest.made_at, "rows": manifest.row_count, "files": file_count, **outcome}


@contextmanager
def _explain_errors() -> Iterator[None]:
    with explain_os_errors():
        try:
            yield
        except filelock.Timeout as error:
            raise CoverslipError(f"Another restore or upgrade is running in {settings.HOME}. Wait for it.") from error


def _read_manifest(store: BackupStore, generation: int | None) -> Manifest:
    """Refuses the backup of a newer version."""
    manifest = store.require_manifest(generation)
    if schema.unknown_migrations(manifest.migrations):
        raise store.too_new_error(manifest.version)
    return manifest


def _begin(store: BackupStore, manifest: Manifest, *, in_place: bool) -> None:
    """Check all that can be checked, mark the home folder, and fill the database."""
    marker = settings.HOME / RESTORING_FILE
    # The marker names the database that an interrupted restore began to fill. Only that one may be emptied.
    interrupted_database = read_json(marker) if marker.exists() else None
    if interrupted_database != _database_identity():
        require_empty_database()
    if interrupted_database is None:
        require_free_home(manifest, in_place=in_place)
    require_room(store, manifest)
    verify_backup(store, manifest)

    write_json(marker, _database_identity())
    try:
        load_tables(store, manifest)
    except CoverslipError:
        if interrupted_database is None:  # no file has been touched, and the database is empty again
            marker.unlink()
        raise


def _database_identity() -> list[str]:
    return [str(connection.settings_dict[name]) for name in ("ENGINE", "HOST", "PORT", "NAME")]


def _revive_installation(manifest: Manifest, all_manifests: Sequence[Manifest], ledger: RecoveredLedger) -> None:
    write_durably(settings.HOME / "secret-key", manifest.secret_key.encode())
    settings.SECRET_KEY = manifest.secret_key  # the ledger is signed with it
    if schema.is_behind():
        schema.apply_migrations()
    for other in all_manifests:  # later generations know of later ids
        continue_after(connection, other.highest_ids)
    continue_after(connection, ledger.highest_ids())
    _requeue_running_jobs()
    for project in Project.objects.all():  # its trail lacks whatever happened after the backup
        record_event(None, "restored backup", project, made=local_time(manifest.made_at))


def _requeue_running_jobs() -> None:
    """The workers that ran them at the time of the backup are gone."""
    Worker.objects.all().delete()
    interrupted = Job.objects.filter(state=JobState.RUNNING).exclude(heartbeat_at=None)
    interrupted.filter(cancel_requested=True).update(state=JobState.CANCELLED, finished_at=timezone.now())
    interrupted.update(state=JobState.QUEUED, message="")


def _apply_ledger(ledger: RecoveredLedger, *, close_access: bool) -> dict[str, Any]:
    """Returns this part of the command's result."""
    ways_in = WaysIn()
    repeated = replay(ledger.entries)
    Session.objects.all().delete()  # no entry tells who has signed out
    if ledger.doubt or close_access:
        close_all_access()
    return {
        "notes": [*_notes_on_ledger(ledger, repeated), *_notes_on_confirming(), *ways_in.notes_on_losses()],
        "ledger_complete": not ledger.doubt,
        "repeated": dict(repeated),
        "unconfirmed": unconfirmed_people().count(),
    }


def _notes_on_ledger(ledger: RecoveredLedger, repeated: Counter[str]) -> list[str]:
    notes = []
    if repeated:
        counts = ", ".join(f"{action} ({count})" for action, count in repeated.items())
        notes.append(f"Done again, from the ledger of what has been removed since the backup: {counts}.")
    if ledger.left_out:
        notes.append(
            f"Left out: {counted(ledger.left_out, 'removal')} in another installation, which was restored from this "
            "folder while the original went on."
        )
    if ledger.doubt:
        last = f"; its last entry is of {local_time(ledger.entries[-1].at)}" if ledger.entries else ""
        notes.append(
            f"The ledger of removals may be incomplete, as {ledger.doubt}{last}. So all tokens, invitations and links "
            "have ended. If you know of a case that was erased since the backup, check that it is gone."
        )
    return notes


def _notes_on_confirming() -> list[str]:
    waiting = unconfirmed_people()
    if not waiting:
        return []
    admins = listed(user.username for user in waiting if user.is_superuser) or "none"
    return [
        f"{counted(len(waiting), 'account')} cannot be used until confirmed. Confirm a site admin ({admins}) with "
        "`coverslip confirm-members NAME`. Her first page then leads to the others."
    ]


def _notes_on_files(broken_links: list[str]) -> list[str]:
    notes = []
    if broken_links:
        notes.append(f"Slides that were imported in place expect files that are not here: {listed(broken_links)}.")
    if (settings.HOME / ASIDE).exists():
        notes.append(f"What else the home folder held is in {settings.HOME / ASIDE}. Delete it once all is well.")
    return notes
