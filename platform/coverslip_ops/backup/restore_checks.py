"""The checks that a backup and an installation have to pass before a restore changes anything."""

import shutil
from datetime import datetime
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.db import connection

from coverslip.errors import CoverslipError
from coverslip.jobs.models import Worker
from coverslip.jobs.queue import living_workers
from coverslip.wording import format_bytes, listed
from coverslip_ops.backup.file_restore import (
    ASIDE,
    read_listings,
    unused_sqlite_files,
)
from coverslip_ops.backup.home_marker import database_has_data
from coverslip_ops.backup.inventory import TOP_FOLDERS
from coverslip_ops.backup.manifest import Manifest
from coverslip_ops.backup.store import BackupStore

DATABASE_BYTES_PER_DUMP_BYTE = 1.5


def require_stopped() -> None:
    tables = connection.introspection.table_names()
    if Worker._meta.db_table in tables and living_workers().exists():
        raise CoverslipError("This installation is running. Stop its server and its workers first.")


def require_empty_database() -> None:
    require_stopped()
    if database_has_data():
        way_out = "Set COVERSLIP_HOME to a new folder"
        if connection.vendor != "sqlite":
            way_out += " and DATABASE_URL to an empty database"
        raise CoverslipError(f"This installation has data, which a restore never overwrites. {way_out}.")


def require_free_home(manifest: Manifest, *, in_place: bool) -> None:
    """The home folder has to be empty or, with `in_place`, to hold the files of the backup's own installation."""
    home = settings.HOME
    if (home / ASIDE).exists():
        raise CoverslipError(f"{home / ASIDE} is left from an earlier restore. Delete it or move it away first.")
    sqlite_files = unused_sqlite_files()
    has_files = any(any((home / top).glob("*")) for top in TOP_FOLDERS)
    if not sqlite_files and not has_files:
        return
    if manifest.secret_key != settings.SECRET_KEY:
        raise CoverslipError(f"{home} holds the files of another installation. Set COVERSLIP_HOME to a new folder.")
    if not in_place:
        raise CoverslipError(
            f"{home} holds this installation's files, but its database is empty. Check DATABASE_URL, then either "
            "set COVERSLIP_HOME to a new folder or add --in-place."
        )
    for path in sqlite_files:
        if _was_written_after(path, datetime.fromisoformat(manifest.made_at)):
            raise CoverslipError(
                "The SQLite database has changed since this backup, and that work would be left behind. Stop the "
                "server, and back up again without DATABASE_URL."
            )


def _was_written_after(sqlite_file: Path, moment: datetime) -> bool:
    if sqlite_file.name.endswith("-shm"):  # readers write this one too
        return False
    status = sqlite_file.stat()
    return status.st_size > 0 and status.st_mtime > moment.timestamp()


def require_room(store: BackupStore, manifest: Manifest) -> None:
    needed: float = _bytes_to_place(store, manifest)
    if connection.vendor == "sqlite":
        needed += DATABASE_BYTES_PER_DUMP_BYTE * sum(table["bytes"] for table in manifest.tables.values())
    free = shutil.disk_usage(settings.HOME).free
    if needed > free:
        raise CoverslipError(
            f"The restore needs {format_bytes(needed)}, but {settings.HOME} has {format_bytes(free)} free."
        )


def _bytes_to_place(store: BackupStore, manifest: Manifest) -> int:
    """Files that the home folder has need no room, and models share their identical files."""
    home = settings.HOME
    model_hashes: set[str] = set()
    total = 0
    for folder, listing in read_listings(store, manifest, "Measuring the backup"):
        for name, entry in listing.items():
            is_present = (home / folder / name).exists() or (home / ASIDE / folder / name).exists()
            if isinstance(entry, str) or is_present or entry["sha256"] in model_hashes:
                continue
            total += entry["bytes"]
            if folder.startswith("models/"):
                model_hashes.add(entry["sha256"])
    return total


def verify_backup(store: BackupStore, manifest: Manifest) -> None:
    """Compare every table and file with its hash, and refuse paths that lead out of the home folder."""
    damaged = []
    for name, table in manifest.tables.items():
        if not store.is_whole(table["sha256"]):
            damaged.append(f"the table {name}")
    for folder, listing in read_listings(store, manifest, "Checking the backup"):
        for name, entry in listing.items():
            path = PurePosixPath(folder, name)
            if ".." in path.parts or path.parts[0] not in TOP_FOLDERS:
                raise store.damaged_error(f"it names {path}, which is outside the home folder")
            if isinstance(entry, dict) and not store.is_whole(entry["sha256"]):
                damaged.append(str(path))
    if damaged:
        raise CoverslipError(
            f"The backup in {store.folder} is damaged; missing or changed: {listed(damaged)}. Use another one, or "
            "mend it with `coverslip backup --verify` from the installation that made it."
        )
