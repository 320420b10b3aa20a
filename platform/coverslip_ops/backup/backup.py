"""A backup while people work: first the files, then a snapshot, then the few files that came in between."""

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

from coverslip.audit.events import record
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.storage.files import write_json
from coverslip.wording import counted, in_bytes, listed
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.file_copier import Copier
from coverslip_ops.backup.inventory import StoredFolder, stored_folders, with_bar
from coverslip_ops.backup.schema import unknown_migrations
from coverslip_ops.backup.sequences import highest_ids
from coverslip_ops.backup.store import LABEL_FILE, OBJECTS, Manifest, Store, TableDump
from coverslip_ops.backup.table_dumps import dump_table, tables_of

LAST_BACKUP_FILE = "last-backup.json"
SNAPSHOTS, SETTLING_SECONDS = 6, 0.5
SPARE_BYTES = 10 * 10**6
NOT_FOREIGN = {LABEL_FILE, OBJECTS, "lost+found", ".DS_Store"}


def back_up(folder: Path, *, verify: bool = False) -> dict[str, Any]:
    """With `verify`, what the folder already holds is read again, and copied anew where it has decayed."""
    store = Store(folder.absolute())
    with _alone(store):
        earlier = _admit(store)
        store.prepare()
        store.clear_scratch()
        copier, present = Copier(store, earlier.folders if earlier else {}, verify=verify), stored_folders()
        _require_room(store, copier, present, earlier)
        with suppress(DatabaseError):  # a full disk must not stand in the way of a backup
            for project in Project.objects.all():
                record(None, "exported backup", project)
        flawed = _copy(copier, present)[0]
        for _ in range(SNAPSHOTS):
            time.sleep(SETTLING_SECONDS * bool(flawed))  # a folder goes just before its row does
            made_at = timezone.now()
            with snapshot() as database:
                present, flawed_before = stored_folders(database), flawed
                flawed, rewritten = _copy(copier, present)
                # A flaw that lasts is damage. A new one may be a file that went after the snapshot, so take another.
                if flawed <= flawed_before and not rewritten:
                    folders = {each.name: copier.copied[each].listing for each in present}
                    manifest = _dump(store, database, folders, made_at)
                    break
        else:
            raise CoverslipError("Files kept changing faster than they were copied. Run the backup again.")
        store.complete(manifest)
        note_as_last(store, manifest)
    return _result(store, manifest, copier, present)


def note_as_last(store: Store, manifest: Manifest) -> None:
    write_json(settings.HOME / LAST_BACKUP_FILE, {"made_at": manifest.made_at, "folder": str(store.folder)})


@contextmanager
def _alone(store: Store) -> Iterator[None]:
    try:
        with filelock.FileLock(settings.HOME / "backup.lock", timeout=0):
            yield
    except filelock.Timeout as error:
        raise CoverslipError("Another backup of this installation is running. Wait for it.") from error
    except DatabaseError as error:
        raise CoverslipError(
            f"The backup failed: {error}. Any earlier one is whole. Run `coverslip doctor`."
        ) from error
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CoverslipError(
            f"The backup into {store.folder} failed: {error.strerror or error}{where}. Any earlier one there is whole."
        ) from error


def _admit(store: Store) -> Manifest | None:
    """The backup that this one will replace. A forgotten COVERSLIP_HOME or DATABASE_URL must not cost it."""
    folder = store.folder
    if folder.resolve().is_relative_to(settings.HOME.resolve()):
        raise CoverslipError(f"{folder} is inside the home folder and would be lost with it. Choose one elsewhere.")
    if folder.exists() and (foreign := sorted({path.name for path in folder.iterdir()} - NOT_FOREIGN)):
        raise CoverslipError(f"{folder} holds other things ({listed(foreign)}). Choose an empty folder or a new one.")
    if unknown_migrations():
        raise CoverslipError("A newer Coverslip has used this database. Make the backup with that version.")
    earlier = store.manifest()
    if earlier and earlier.secret_key != settings.SECRET_KEY:
        raise CoverslipError(
            f"{folder} holds the backup of another installation than the one in {settings.HOME}. "
            "Check COVERSLIP_HOME, or choose another folder."
        )
    if earlier and earlier.last_event > _last_event(DEFAULT_DB_ALIAS):
        raise CoverslipError(
            f"The backup in {folder} holds later work than this database. Check DATABASE_URL, or choose another folder."
        )
    return earlier


def _last_event(database: str) -> int:
    return Event.objects.using(database).aggregate(last=Max("pk", default=0))["last"]


def _require_room(store: Store, copier: Copier, present: Sequence[StoredFolder], earlier: Manifest | None) -> None:
    seen = set[str]()
    files = sum(copier.bytes_to_copy(holding, seen) for holding in with_bar(present, "Looking for new files"))
    tables = sum(store.size_of(table["sha256"]) or 0 for table in earlier.tables.values()) if earlier else 0
    if (needed := files + tables + SPARE_BYTES) > (free := shutil.disk_usage(store.folder).free):
        raise CoverslipError(f"The backup needs {in_bytes(needed)} more, but {store.folder} has {in_bytes(free)} free.")


def _copy(copier: Copier, present: Sequence[StoredFolder]) -> tuple[set[StoredFolder], bool]:
    """Returns those with flaws, and whether any has been rewritten. Work in hand goes first, as it vanishes soonest."""
    in_order = sorted(present, key=lambda holding: (holding.finished, holding in copier.copied))
    rewritten = [holding for holding in with_bar(in_order, "Copying files") if copier.bring_up_to_date(holding)]
    return {holding for holding in present if copier.copied[holding].flaws}, bool(rewritten)


def _dump(store: Store, database: str, folders: dict[str, str], made_at: datetime) -> Manifest:
    tables = {}
    for name, model in with_bar(sorted(tables_of(apps).items()), "Copying tables"):
        with store.scratch() as file:
            rows, size = dump_table(model, database, file)
            tables[name] = TableDump(sha256=store.adopt(file), rows=rows, bytes=size)
    loader = MigrationLoader(connections[database])
    return Manifest(
        version=metadata.version("coverslip"),
        made_at=made_at.isoformat(),
        secret_key=settings.SECRET_KEY,
        last_event=_last_event(database),
        migrations=sorted(".".join(key) for key in loader.applied_migrations if key in loader.graph.nodes),
        tables=tables,
        highest_ids=highest_ids(connections[database], tables),
        folders=folders,
    )


def _result(store: Store, manifest: Manifest, copier: Copier, present: Sequence[StoredFolder]) -> dict[str, Any]:
    copies = {holding: copier.copied[holding] for holding in present}
    rows, files = sum(each["rows"] for each in manifest.tables.values()), sum(each.files for each in copies.values())
    linked = sum(bool(each.links) for each in copies.values())
    advice = "The backup keeps any earlier copy and has all else. Run `coverslip doctor`"
    return {
        "summary": f"Backed up {counted(rows, 'row')} and {counted(files, 'file')} into {store.folder}; "
        f"{in_bytes(copier.new_bytes)} of the files were new.",
        "notes": [f"{counted(linked, 'slide')} imported in place: the backup has the links, not the files."]
        * bool(linked),
        "failed": [
            {"file": holding.title, "cause": f"missing or damaged: {listed(each.flaws)}. {advice}"}
            for holding, each in copies.items()
            if each.flaws
        ],
        "folder": str(store.folder),
        "made_at": manifest.made_at,
        "rows": rows,
        "files": files,
        "new_bytes": copier.new_bytes,
        "linked_slides": linked,
    }
