"""Making a backup while people work: first the files, then the database, then the files that came in between."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections
from django.db.models import Max
from django.utils import timezone

from coverslip.audit.events import record_event
from coverslip.audit.models import Event, LedgerReceipt
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.projects.models import Project
from coverslip.storage.checksums import SCRATCH_NAME
from coverslip.wording import counted, format_bytes, listed
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.errors import describe_os_error
from coverslip_ops.backup.file_copier import FileCopier, FolderCopy
from coverslip_ops.backup.generations import prune
from coverslip_ops.backup.inventory import StoredFolder, progress_bar, stored_folders
from coverslip_ops.backup.last_backup import record_last_backup
from coverslip_ops.backup.manifest import Manifest
from coverslip_ops.backup.objects import OBJECTS
from coverslip_ops.backup.read_only import why_read_only
from coverslip_ops.backup.schema import readable_database
from coverslip_ops.backup.sequences import highest_ids
from coverslip_ops.backup.store import KEY_FILE, LABEL_FILE, LOCK_FILE, BackupStore
from coverslip_ops.backup.table_dumps import applied_migrations, dump_tables
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.ledger.files import LEDGER, Ledger, home_ledger
from coverslip_ops.ledger.kinds import ERASURES
from coverslip_ops.ledger.mirrors import copy_whole_ledger
from coverslip_ops.ledger.recording import settle_pending_entries

MAX_SNAPSHOTS = 6
SETTLING_SECONDS = 0.5
SPARE_BYTES = 10 * 10**6
ALLOWED_IN_BACKUP_FOLDER = {LABEL_FILE, KEY_FILE, LOCK_FILE, OBJECTS, LEDGER, "lost+found", ".DS_Store"}


def back_up(
    folder: Path,
    *,
    verify: bool = False,
    passphrase: str | None = None,
    keep: int | None = None,
    keep_erased: bool = False,
) -> dict[str, Any]:
    """Add a generation. With `verify`, what the folder holds is read again, and copied anew where it has decayed."""
    store = BackupStore(folder.absolute())
    with _explain_errors(store):
        _require_suitable_folder(store.folder)
        store.prepare()
        with store.locked():
            store.unlock(passphrase)
            if passphrase is not None and not store.cipher:
                store.begin_encrypting(passphrase)
            store.clear_scratch()
            scratch = None if store.cipher else store.folder / OBJECTS  # no plain copy may touch an encrypted backup
            with readable_database(scratch):
                result = _add_generation(store, verify=verify)
            result["notes"] += prune(store, keep=keep, keep_erased=keep_erased)
    return result


def _add_generation(store: BackupStore, *, verify: bool) -> dict[str, Any]:
    read_only_cause = why_read_only()
    earlier = _earlier_manifest(store)
    copier = FileCopier(store, earlier.folders if earlier else {}, verify=verify)
    folders = stored_folders()
    _require_room(store, copier, folders, earlier)
    if not read_only_cause or connection.vendor != "sqlite":
        with suppress(DatabaseError):  # a full disk must not stand in the way of a backup
            for project in Project.objects.all():
                record_event(None, "exported backup", project)
    if not read_only_cause:
        with suppress(DatabaseError):
            settle_pending_entries()
    flawed, _ = _copy_folders(copier, folders)
    manifest, copies = _take_consistent_snapshot(store, copier, flawed)
    generation = store.complete(manifest)
    result = _result(store, manifest, copies, copier.new_bytes)
    result["generation"] = generation.number
    if read_only_cause:
        result["notes"].append(f"The home folder cannot be written: {read_only_cause}. Run `coverslip doctor`.")
    else:
        with suppress(OSError):
            record_last_backup(store.folder, manifest.made_at)
    copy_whole_ledger(store.folder)  # last, as later entries find the folder by that record
    return result


def _take_consistent_snapshot(
    store: BackupStore, copier: FileCopier, flawed_before: set[StoredFolder]
) -> tuple[Manifest, dict[StoredFolder, FolderCopy]]:
    """Take snapshots of the database until the copied files fit one, and dump its tables."""
    for _ in range(MAX_SNAPSHOTS):
        if flawed_before:
            time.sleep(SETTLING_SECONDS)  # a folder goes just before its row does
        made_at = timezone.now()
        with snapshot() as database:
            folders = stored_folders(database)
            flawed, rewritten = _copy_folders(copier, folders)
            # A flaw that lasts is damage. A new one may be a file that went after the snapshot, so take another.
            if flawed <= flawed_before and not rewritten:
                copies = {folder: copier.copied[folder] for folder in folders}
                return _dump_database(store, database, copies, made_at), copies
        flawed_before = flawed
    raise CoverslipError("Files kept changing faster than they were copied. Run the backup again.")


@contextmanager
def _explain_errors(store: BackupStore) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise CoverslipError(
            f"The backup failed: {error}. Any earlier one is whole. Run `coverslip doctor`."
        ) from error
    except OSError as error:
        raise CoverslipError(
            f"The backup into {store.folder} failed: {describe_os_error(error)}. Any earlier one there is whole."
        ) from error


def _require_suitable_folder(folder: Path) -> None:
    if folder.resolve().is_relative_to(settings.HOME.resolve()):
        raise CoverslipError(f"{folder} is inside the home folder and would be lost with it. Choose one elsewhere.")
    if not folder.exists():
        return
    names = {path.name for path in folder.iterdir() if not SCRATCH_NAME.fullmatch(path.name)}
    foreign = sorted(names - ALLOWED_IN_BACKUP_FOLDER)
    if foreign:
        raise CoverslipError(f"{folder} holds other things ({listed(foreign)}). Choose an empty folder or a new one.")


def _earlier_manifest(store: BackupStore) -> Manifest | None:
    """That of the newest generation, if any. A forgotten COVERSLIP_HOME or DATABASE_URL must not push it out."""
    folder = store.folder
    earlier = store.manifest()
    if not earlier:
        return None
    if earlier.secret_key != settings.SECRET_KEY:
        raise CoverslipError(
            f"{folder} holds the backup of another installation than the one in {settings.HOME}. "
            "Check COVERSLIP_HOME, or choose another folder."
        )
    ledger = home_ledger().read()
    if ledger.line != earlier.line and ledger.line in (*earlier.known_lines, *earlier.side_lines):
        raise CoverslipError(
            f"A restore has made two installations of one, and {folder} is used by the other, in {earlier.home}. "
            "Check COVERSLIP_HOME, or choose another folder."
        )
    was_restored_since = earlier.line != ledger.line and earlier.line in ledger.known_lines
    if not was_restored_since and earlier.last_event > _last_event_id(DEFAULT_DB_ALIAS):
        raise CoverslipError(
            f"The backup in {folder} holds later work than this database. Check DATABASE_URL, or choose another folder."
        )
    return earlier


def _last_event_id(database: str) -> int:
    return Event.objects.using(database).aggregate(last=Max("pk", default=0))["last"]


def _require_room(
    store: BackupStore, copier: FileCopier, folders: Sequence[StoredFolder], earlier: Manifest | None
) -> None:
    needed = SPARE_BYTES
    counted_hashes: set[str] = set()
    for folder in progress_bar(folders, "Looking for new files"):
        needed += copier.bytes_to_copy(folder, counted_hashes)
    if earlier:  # the new dumps will be about as large
        for table in earlier.tables.values():
            needed += store.size_of(table["sha256"]) or 0
    free = shutil.disk_usage(store.folder).free
    if needed > free:
        raise CoverslipError(
            f"The backup needs {format_bytes(needed)} more, but {store.folder} has {format_bytes(free)} free. "
            "Make room, or delete earlier generations with `coverslip prune-backups`."
        )


def _copy_folders(copier: FileCopier, folders: Sequence[StoredFolder]) -> tuple[set[StoredFolder], bool]:
    """Returns the folders with flaws, and whether any has been rewritten since it was copied."""
    # Unfinished folders go first, as they vanish soonest.
    in_order = sorted(folders, key=lambda folder: (folder.finished, folder in copier.copied))
    any_rewritten = False
    for folder in progress_bar(in_order, "Copying files"):
        if copier.bring_up_to_date(folder):
            any_rewritten = True
    flawed = {folder for folder in folders if copier.copied[folder].flaws}
    return flawed, any_rewritten


def _dump_database(
    store: BackupStore, database: str, copies: dict[StoredFolder, FolderCopy], made_at: datetime
) -> Manifest:
    tables = dump_tables(store, apps, database)
    ledger = home_ledger().read()
    restored_lines = {entry.line for entry in Ledger(store.folder, settings.SECRET_KEY).read().restores}
    return Manifest(
        version=metadata.version("coverslip"),
        made_at=made_at.isoformat(),
        secret_key=settings.SECRET_KEY,
        last_event=_last_event_id(database),
        migrations=applied_migrations(database),
        tables=tables,
        highest_ids=highest_ids(connections[database], tables),
        folders={folder.name: copy.listing for folder, copy in copies.items()},
        home=str(settings.HOME),
        line=ledger.line,
        known_lines=sorted(ledger.known_lines),
        side_lines=sorted(restored_lines - ledger.known_lines),
        erasures=_finished_erasures(database),
    )


def _finished_erasures(database: str) -> list[str] | None:
    """None while one is unfinished, since its job still holds the names."""
    if Job.objects.using(database).filter(kind=ERASE.name, arguments__has_key="to_do").exists():
        return None
    return sorted(LedgerReceipt.objects.using(database).filter(action__in=ERASURES).values_list("pk", flat=True))


def _result(
    store: BackupStore, manifest: Manifest, copies: dict[StoredFolder, FolderCopy], new_bytes: int
) -> dict[str, Any]:
    file_count = 0
    linked_slides = 0
    failed = []
    for folder, copy in copies.items():
        file_count += copy.files
        if copy.links:
            linked_slides += 1
        if copy.flaws:
            advice = "The backup keeps any earlier copy and has all else. Run `coverslip doctor`"
            failed.append({"file": folder.title, "cause": f"missing or damaged: {listed(copy.flaws)}. {advice}"})
    notes = []
    if linked_slides:
        notes.append(f"{counted(linked_slides, 'slide')} imported in place: the backup has the links, not the files.")
    amount = f"{counted(manifest.row_count, 'row')} and {counted(file_count, 'file')}"
    return {
        "summary": f"Backed up {amount} into {store.folder}; {format_bytes(new_bytes)} of the files were new.",
        "notes": notes,
        "failed": failed,
        "folder": str(store.folder),
        "made_at": manifest.made_at,
        "rows": manifest.row_count,
        "files": file_count,
        "new_bytes": new_bytes,
        "linked_slides": linked_slides,
    }
