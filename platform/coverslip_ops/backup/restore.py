"""Turning a backup into an installation, on either database engine and in this or any later version."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock
from django.conf import settings
from django.db import DataError, IntegrityError, connection, transaction
from django.utils import timezone

from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, JobState, Worker
from coverslip.projects.models import Project
from coverslip.storage.files import atomic_write, read_json, write_json
from coverslip.wording import counted, listed
from coverslip_ops.backup import schema
from coverslip_ops.backup.access_reset import close_all_access
from coverslip_ops.backup.backup import record_last_backup
from coverslip_ops.backup.errors import describe_database_error, describe_os_error
from coverslip_ops.backup.file_restore import ASIDE, place_files, set_aside
from coverslip_ops.backup.home_marker import mark_in_use
from coverslip_ops.backup.inventory import TOP_FOLDERS, progress_bar
from coverslip_ops.backup.restore_checks import require_empty_database, require_free_home, require_room, verify_backup
from coverslip_ops.backup.schema import MIGRATE_LOCK, RESTORING_FILE
from coverslip_ops.backup.sequences import continue_after
from coverslip_ops.backup.store import BackupStore, Manifest
from coverslip_ops.backup.table_dumps import load_table, models_by_table

ACCESS_IS_BACK = (
    "Whoever had access when the backup was made has it again. Remove again any member, token or link that has been "
    "removed since, or restore with --close-access."
)


def check_backup(folder: Path) -> dict[str, Any]:
    store = BackupStore(folder.absolute())
    with _explain_errors():
        manifest = _read_manifest(store)
        verify_backup(store, manifest)
    return {"summary": f"The backup of {_local_time(manifest)} is whole.", "made_at": manifest.made_at}


def restore(folder: Path, *, in_place: bool = False, close_access: bool = False) -> dict[str, Any]:
    """`in_place` is for a home folder that still has this installation's files, beside an empty database."""
    store = BackupStore(folder.absolute())
    marker = settings.HOME / RESTORING_FILE
    with _explain_errors(), filelock.FileLock(settings.HOME / MIGRATE_LOCK, timeout=5):
        manifest = _read_manifest(store)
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
            _load_tables(store, manifest)
        except CoverslipError:
            if interrupted_database is None:  # no file has been touched, and the database is empty again
                marker.unlink()
            raise
        set_aside()
        file_count, broken_links = place_files(store, manifest)
        _write_secret_key(manifest.secret_key)
        if schema.is_behind():
            schema.apply_migrations()
        _requeue_running_jobs()
        for project in Project.objects.all():  # its trail lacks whatever happened after the backup
            record_event(None, "restored backup", project, made=_local_time(manifest))
        access_notes = close_all_access() if close_access else [ACCESS_IS_BACK]
        mark_in_use()
        record_last_backup(store, manifest)
        os.sync()
        marker.unlink()
    _remove_empty_aside_folders()
    return _result(manifest, file_count, broken_links, access_notes)


@contextmanager
def _explain_errors() -> Iterator[None]:
    try:
        yield
    except filelock.Timeout as error:
        raise CoverslipError(f"Another restore or an upgrade is running in {settings.HOME}. Wait for it.") from error
    except OSError as error:
        raise CoverslipError(f"{describe_os_error(error)}. Put that right and run the command again.") from error


def _read_manifest(store: BackupStore) -> Manifest:
    """Refuses the backup of a newer version."""
    manifest = store.require_manifest()
    if schema.unknown_migrations(manifest.migrations):
        raise store.too_new_error(manifest.version)
    return manifest


def _database_identity() -> list[str]:
    return [str(connection.settings_dict[name]) for name in ("ENGINE", "HOST", "PORT", "NAME")]


def _load_tables(store: BackupStore, manifest: Manifest) -> None:
    """Give the database the schema that the backup had, and fill it in one transaction."""
    models = models_by_table(schema.rebuild(manifest.migrations, manifest.tables))
    where = ""
    try:
        with transaction.atomic():
            with connection.cursor() as cursor:
                for name in models:  # a migration may have added rows, which the backup has too
                    cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
            for name, table in progress_bar(list(manifest.tables.items()), "Loading tables"):
                where = f" in {name}"
                load_table(models[name], store.path(table["sha256"]))
            continue_after(connection, manifest.highest_ids)
            where = ""  # foreign keys are checked at the commit, for all tables
    except (DataError, IntegrityError, ValueError) as error:  # PostgreSQL is stricter than SQLite about text
        cause = describe_database_error(error)
        raise CoverslipError(f"Nothing was restored, as the database refuses a row{where}: {cause}.") from error
    if connection.vendor != "sqlite":  # or the first queries are planned for empty tables
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, models))}")


def _write_secret_key(secret_key: str) -> None:
    with atomic_write(settings.HOME / "secret-key") as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(secret_key)


def _requeue_running_jobs() -> None:
    """The workers that ran them at the time of the backup are gone."""
    Worker.objects.all().delete()
    interrupted = Job.objects.filter(state=JobState.RUNNING).exclude(heartbeat_at=None)
    interrupted.filter(cancel_requested=True).update(state=JobState.CANCELLED, finished_at=timezone.now())
    interrupted.update(state=JobState.QUEUED, message="")


def _remove_empty_aside_folders() -> None:
    aside = settings.HOME / ASIDE
    for top in TOP_FOLDERS:
        with suppress(OSError):
            (aside / top).rmdir()
    with suppress(OSError):
        aside.rmdir()


def _local_time(manifest: Manifest) -> str:
    made_at = timezone.localtime(datetime.fromisoformat(manifest.made_at))
    return f"{made_at:%Y-%m-%d %H:%M %Z}"


def _result(manifest: Manifest, file_count: int, broken_links: list[str], access_notes: list[str]) -> dict[str, Any]:
    notes = [*access_notes, f"Any case that has been erased since {_local_time(manifest)} is back. Erase it again."]
    if broken_links:
        notes.append(f"Slides that were imported in place expect files that are not here: {listed(broken_links)}.")
    if (settings.HOME / ASIDE).exists():
        notes.append(f"What the home folder held before is in {settings.HOME / ASIDE}. Delete it once all is well.")
    amount = f"{counted(manifest.row_count, 'row')} and {counted(file_count, 'file')}"
    return {
        "summary": f"Restored the backup of {_local_time(manifest)} into {settings.HOME}: {amount}.",
        "notes": notes,
        "made_at": manifest.made_at,
        "rows": manifest.row_count,
        "files": file_count,
    }
