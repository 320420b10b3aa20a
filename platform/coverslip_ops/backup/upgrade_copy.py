"""The copy of the database that is kept before an upgrade migrates it. It is a backup without the large files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip_ops.backup.database_snapshot import snapshot
from coverslip_ops.backup.errors import describe_os_error
from coverslip_ops.backup.manifest import FileEntry, Listing, Manifest
from coverslip_ops.backup.sequences import highest_ids
from coverslip_ops.backup.store import BackupStore
from coverslip_ops.backup.table_dumps import applied_migrations, dump_tables

BEFORE_UPGRADE = "before-upgrade"
UPGRADING_FILE = "upgrading"
UNDOING_FILE = "undoing"


def upgrade_copy() -> BackupStore:
    return BackupStore(settings.HOME / BEFORE_UPGRADE)


@contextmanager
def keeping_a_copy() -> Iterator[None]:
    """Copy the database, to migrate it in the block. After a block that broke off, the copy from before it stays."""
    store = upgrade_copy()
    marker = store.folder / UPGRADING_FILE
    if not marker.exists():
        try:
            _make_copy(store)
            marker.touch()
        except OSError as error:
            shutil.rmtree(store.folder, ignore_errors=True)
            raise CoverslipError(
                f"Nothing was upgraded, as the database could not be copied first: {describe_os_error(error)}. "
                "Put that right and run the command again."
            ) from error
    yield
    marker.unlink()


def _make_copy(store: BackupStore) -> None:
    shutil.rmtree(store.folder, ignore_errors=True)
    store.prepare()
    with snapshot() as database:
        tables = dump_tables(store, _state_of_database().apps, database)
    manifest = Manifest(
        version="",
        made_at=timezone.now().isoformat(),
        secret_key="",
        last_event=0,
        migrations=applied_migrations(DEFAULT_DB_ALIAS),
        tables=tables,
        highest_ids=highest_ids(connection, tables),
        folders=_copy_model_descriptions(store),
    )
    store.complete(manifest)


def _state_of_database() -> ProjectState:
    """The models as the migrations so far have made them."""
    loader = MigrationLoader(connection)
    return loader.project_state([key for key in loader.applied_migrations if key in loader.graph.nodes])


def _copy_model_descriptions(store: BackupStore) -> dict[str, str]:
    """A new version may write the models' cards in a format of its own. Returns a listing for each model."""
    folders = {}
    for folder in settings.HOME.glob("models/*/*"):
        listing: Listing = {}
        for path in folder.rglob("*.json"):
            listing[path.relative_to(folder).as_posix()] = _copy_file(store, path)
        folders[folder.relative_to(settings.HOME).as_posix()] = store.add_document(listing)
    return folders


def _copy_file(store: BackupStore, path: Path) -> FileEntry:
    digest, size = store.add([path.read_bytes()])
    return FileEntry(sha256=digest, bytes=size, modified_ns=path.stat().st_mtime_ns)
