"""Making a backup while people work: first the files, then the database, then the files that came in between."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Max
from django.utils import timezone

from coverslip.audit.events import record_event
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.storage.files import write_json
from coverslip.wording import counted, format_bytes, listed
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.errors import describe_os_error
from coverslip_ops.backup.file_copier import FileCopier, FolderCopy
from coverslip_ops.backup.inventory import StoredFolder, progress_bar, stored_folders
from coverslip_ops.backup.schema import unknown_migrations
from coverslip_ops.backup.sequences import highest_ids
from coverslip_ops.backup.store import LABEL_FILE, OBJECTS, BackupStore, Manifest, TableDump
from coverslip_ops.backup.table_dumps import dump_table, models_by_table

LAST_BACKUP_FILE = "last-backup.json"
MAX_SNAPSHOTS = 6
SETTLING_SECONDS = 0.5
SPARE_BYTES = 10 * 10**6
ALLOWED_IN_BACKUP_FOLDER = {LABEL_FILE, OBJECTS, "lost+found", ".DS_Store"}


def back_up(folder: Path, *, verify: bool = False) -> dict[str, Any]:
    """With `verify`, what the folder already holds is read again, and copied anew where it has decayed."""
    store = BackupStore(folder.absolute())
    with _explain_errors(store), filelock.FileLock(settings.HOME / "backup.lock", timeout=0):
        _require_suitable_folder(store.folder)
        earlier = _replaceable_manifest(store)
        store.prepare()
        store.clear_scratch()
        copier = FileCopier(store, earlier.folders if earlier else {}, verify=verify)
        folders = stored_folders()
        _require_room(store, copier, folders, earlier)
        with suppress(DatabaseError):  # a full disk must not stand in the way of a backup
            for project in Project.objects.all():
                record_event(None, "exported backup", project)
        flawed, _ = _copy_folders(copier, folders)
        manifest, copies = _take_consistent_snapshot(store, copier, flawed)
        store.complete(manifest)
        record_last_backup(store, manifest)
    return _result(store, manifest, copies, copier.new_bytes)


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


def record_last_backup(store: BackupStore, manifest: Manifest) -> None:
    write_json(settings.HOME / LAST_BACKUP_FILE, {"made_at": manifest.made_at, "folder": str(store.folder)})


@contextmanager
def _explain_errors(store: BackupStore) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout as error:
        raise CoverslipError("Another backup of this installation is running. Wait for it.") from error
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
    foreign = sorted({path.name for path in folder.iterdir()} - ALLOWED_IN_BACKUP_FOLDER)
    if foreign:
        raise CoverslipError(f"{folder} holds other things ({listed(foreign)}). Choose an empty folder or a new one.")


def _replaceable_manifest(store: BackupStore) -> Manifest | None:
    """The backup that this one will replace, if any. A forgotten COVERSLIP_HOME or DATABASE_URL must not destroy it."""
    folder = store.folder
    if unknown_migrations():
        raise CoverslipError("A newer Coverslip has used this database. Make the backup with that version.")
    earlier = store.manifest()
    if earlier and earlier.secret_key != settings.SECRET_KEY:
        raise CoverslipError(
            f"{folder} holds the backup of another installation than the one in {settings.HOME}. "
            "Check COVERSLIP_HOME, or choose another folder."
        )
    if earlier and earlier.last_event > _last_event_id(DEFAULT_DB_ALIAS):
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
            f"The backup needs {format_bytes(needed)} more, but {store.folder} has {format_bytes(free)} free."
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
    tables = {}
    for name, model in progress_bar(sorted(models_by_table(apps).items()), "Copying tables"):
        with store.scratch() as file:
            rows, size = dump_table(model, database, file)
            tables[name] = TableDump(sha256=store.adopt(file), rows=rows, bytes=size)
    loader = MigrationLoader(connections[database])
    return Manifest(
        version=metadata.version("coverslip"),
        made_at=made_at.isoformat(),
        secret_key=settings.SECRET_KEY,
        last_event=_last_event_id(database),
        migrations=sorted(".".join(key) for key in loader.applied_migrations if key in loader.graph.nodes),
        tables=tables,
        highest_ids=highest_ids(connections[database], tables),
        folders={folder.name: copy.listing for folder, copy in copies.items()},
    )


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
