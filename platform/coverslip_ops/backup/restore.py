"""Turning a backup into an installation, on either database engine and in this or any later version."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

import filelock
from django.conf import settings
from django.db import DataError, IntegrityError, connection, transaction
from django.utils import timezone

from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, State, Worker
from coverslip.jobs.queue import living_workers
from coverslip.projects.models import Project
from coverslip.storage.files import read_json, replacing, write_json
from coverslip.wording import counted, in_bytes, listed
from coverslip_ops.backup import schema
from coverslip_ops.backup.access_reset import close_every_way_in
from coverslip_ops.backup.backup import note_as_last
from coverslip_ops.backup.file_restore import ASIDE, SQLITE_FILES, place_files, set_aside
from coverslip_ops.backup.home_marker import database_has_data, mark_in_use
from coverslip_ops.backup.inventory import TOP_FOLDERS, with_bar
from coverslip_ops.backup.schema import MIGRATE_LOCK, RESTORING_FILE
from coverslip_ops.backup.sequences import continue_after
from coverslip_ops.backup.store import Listing, Manifest, Store
from coverslip_ops.backup.table_dumps import load_table, tables_of

DATABASE_BYTES_PER_BYTE = 1.5
ACCESS_IS_BACK = (
    "Whoever had access when the backup was made has it again. Remove again any member, token or link that has been "
    "removed since, or restore with --close-access."
)


def check_backup(folder: Path) -> dict[str, Any]:
    store = Store(folder.absolute())
    with _explaining():
        manifest = _usable(store)
        _verify(store, manifest)
    return {"summary": f"The backup of {_when(manifest)} is whole.", "made_at": manifest.made_at}


def restore(folder: Path, *, in_place: bool = False, close_access: bool = False) -> dict[str, Any]:
    """`in_place` is for a home folder that still has this installation's files, beside an empty database."""
    store, marker = Store(folder.absolute()), settings.HOME / RESTORING_FILE
    with _explaining(), filelock.FileLock(settings.HOME / MIGRATE_LOCK, timeout=5):
        manifest, begun = _usable(store), read_json(marker) if marker.exists() else None
        if begun != _this_database():
            _require_empty_database()
        if begun is None:
            _require_free_home(manifest, in_place)
        _require_room(store, manifest)
        _verify(store, manifest)

        write_json(marker, _this_database())
        try:
            _load(store, manifest)
        except CoverslipError:
            if begun is None:  # no file has been touched, and the database is empty again
                marker.unlink()
            raise
        set_aside()
        files, missing_links = place_files(store, manifest)
        with replacing(settings.HOME / "secret-key") as scratch:
            scratch.touch(mode=0o600)
            scratch.write_text(manifest.secret_key)
        if schema.is_behind():
            schema.migrate_to_the_end()
        Worker.objects.all().delete()
        resumed = Job.objects.filter(state=State.RUNNING).exclude(heartbeat_at=None)
        resumed.filter(cancel_requested=True).update(state=State.CANCELLED, finished_at=timezone.now())
        resumed.update(state=State.QUEUED, message="")
        for project in Project.objects.all():  # its trail lacks whatever happened after the backup
            record(None, "restored backup", project, made=_when(manifest))
        notes = close_every_way_in() if close_access else [ACCESS_IS_BACK]
        mark_in_use()
        note_as_last(store, manifest)
        os.sync()
        marker.unlink()
    return _result(manifest, files, missing_links, notes)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except filelock.Timeout as error:
        raise CoverslipError(f"Another restore or an upgrade is running in {settings.HOME}. Wait for it.") from error
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise CoverslipError(f"{error.strerror or error}{where}. Put that right and run the command again.") from error


def _usable(store: Store) -> Manifest:
    manifest = store.whole_manifest()
    if schema.unknown_migrations(manifest.migrations):
        raise store.too_new(manifest.version)
    return manifest


def _this_database() -> list[str]:
    """Only the database that an interrupted restore has begun to fill may be emptied by the next."""
    return [str(connection.settings_dict[name]) for name in ("ENGINE", "HOST", "PORT", "NAME")]


def _require_empty_database() -> None:
    tables = connection.introspection.table_names()
    if Worker._meta.db_table in tables and living_workers().exists():
        raise CoverslipError("This installation is running. Stop its server and its workers first.")
    if database_has_data():
        own = "" if connection.vendor == "sqlite" else " and DATABASE_URL to an empty database"
        raise CoverslipError(
            f"This installation has data, which a restore never overwrites. Set COVERSLIP_HOME to a new folder{own}."
        )


def _require_free_home(manifest: Manifest, in_place: bool) -> None:
    home = settings.HOME
    left_behind = [home / name for name in SQLITE_FILES if connection.vendor != "sqlite" and (home / name).exists()]
    if (home / ASIDE).exists():
        raise CoverslipError(f"{home / ASIDE} is left from an earlier restore. Delete it or move it away first.")
    if not left_behind and not any(path for top in TOP_FOLDERS for path in (home / top).glob("*")):
        return
    if manifest.secret_key != settings.SECRET_KEY:
        raise CoverslipError(f"{home} holds the files of another installation. Set COVERSLIP_HOME to a new folder.")
    if not in_place:
        raise CoverslipError(
            f"{home} holds this installation's files, but its database is empty. Check DATABASE_URL, then either "
            "set COVERSLIP_HOME to a new folder or add --in-place."
        )
    made_at = datetime.fromisoformat(manifest.made_at).timestamp()
    written = (path.stat() for path in left_behind if not path.name.endswith("-shm"))  # which readers write too
    if any(status.st_size and status.st_mtime > made_at for status in written):
        raise CoverslipError(
            "The SQLite database has changed since this backup, and that work would be left behind. Stop the server, "
            "and back up again without DATABASE_URL."
        )


def _listings(store: Store, manifest: Manifest, text: str) -> Iterator[tuple[str, Listing]]:
    return ((name, store.document(digest)) for name, digest in with_bar(list(manifest.folders.items()), text))


def _require_room(store: Store, manifest: Manifest) -> None:
    home, seen = settings.HOME, set[str]()
    rows = sum(table["bytes"] for table in manifest.tables.values()) if connection.vendor == "sqlite" else 0
    needed = DATABASE_BYTES_PER_BYTE * rows
    for folder, listing in _listings(store, manifest, "Measuring the backup"):
        for name, entry in listing.items():
            there = any((top / folder / name).exists() for top in (home, home / ASIDE))
            if isinstance(entry, dict) and not there and entry["sha256"] not in seen:
                needed += entry["bytes"]
                seen.update([entry["sha256"]] if folder.startswith("models/") else [])
    if needed > (free := shutil.disk_usage(home).free):
        raise CoverslipError(f"The restore needs {in_bytes(needed)}, but {home} has {in_bytes(free)} free.")


def _verify(store: Store, manifest: Manifest) -> None:
    bad = [f"the table {name}" for name, table in manifest.tables.items() if not store.is_whole(table["sha256"])]
    for folder, listing in _listings(store, manifest, "Checking the backup"):
        for name, entry in listing.items():
            if ".." in (path := PurePosixPath(folder, name)).parts or path.parts[0] not in TOP_FOLDERS:
                raise store.damaged(f"it names {path}, which is outside the home folder")
            if isinstance(entry, dict) and not store.is_whole(entry["sha256"]):
                bad.append(str(path))
    if bad:
        raise CoverslipError(
            f"The backup in {store.folder} is damaged; missing or changed: {listed(bad)}. Use another one, or mend it "
            "with `coverslip backup --verify` from the installation that made it."
        )


def _load(store: Store, manifest: Manifest) -> None:
    models, where = tables_of(schema.rebuild(manifest.migrations, manifest.tables)), ""
    try:
        with transaction.atomic():
            with connection.cursor() as cursor:
                for name in models:  # a migration may have added rows, which the backup has too
                    cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
            for name, table in with_bar(list(manifest.tables.items()), "Loading tables"):
                where = f" in {name}"
                load_table(models[name], store.path(table["sha256"]))
            continue_after(connection, manifest.highest_ids)
            where = ""
    except (DataError, IntegrityError, ValueError) as error:  # PostgreSQL is stricter than SQLite about text
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise CoverslipError(f"Nothing was restored, as the database refuses a row{where}: {cause}.") from error
    with connection.cursor() as cursor:
        if connection.vendor != "sqlite":  # or the first queries are planned for empty tables
            cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, models))}")


def _when(manifest: Manifest) -> str:
    return f"{timezone.localtime(datetime.fromisoformat(manifest.made_at)):%Y-%m-%d %H:%M %Z}"


def _result(manifest: Manifest, files: int, missing_links: list[str], notes: list[str]) -> dict[str, Any]:
    rows = sum(table["rows"] for table in manifest.tables.values())
    notes.append(f"Any case that has been erased since {_when(manifest)} is back. Erase it again.")
    if missing_links:
        notes.append(f"Slides that were imported in place expect files that are not here: {listed(missing_links)}.")
    for folder in (*(settings.HOME / ASIDE / top for top in TOP_FOLDERS), settings.HOME / ASIDE):
        with suppress(OSError):
            folder.rmdir()
    if (settings.HOME / ASIDE).exists():
        notes.append(f"What the home folder held before is in {settings.HOME / ASIDE}. Delete it once all is well.")
    return {
        "summary": f"Restored the backup of {_when(manifest)} into {settings.HOME}: "
        f"{counted(rows, 'row')} and {counted(files, 'file')}.",
        "notes": notes,
        "made_at": manifest.made_at,
        "rows": rows,
        "files": files,
    }
