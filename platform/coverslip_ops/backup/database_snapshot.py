"""A snapshot of the database, which can be read for a long time while people go on saving."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from filelock import FileLock

from coverslip.errors import CoverslipError
from coverslip.storage.disk_space import require_disk_space
from coverslip_ops.backup.read_only import why_read_only

ALIAS = "snapshot"
COPY_FILE = ".snapshot.sqlite3"
SNAPSHOT_LOCK = "snapshot.lock"
BLOCK_BYTES = 2**18


@contextmanager
def snapshot() -> Iterator[str]:
    """Yields the alias of a connection that sees no later change."""
    if connection.vendor == "sqlite" and why_read_only():  # it is on `stand_in_database`, which nobody else writes
        yield DEFAULT_DB_ALIAS
        return
    with ExitStack() as stack:
        frozen = connection.copy(ALIAS)
        connections[ALIAS] = frozen
        stack.callback(connections.__delitem__, ALIAS)
        if connection.vendor == "sqlite":
            stack.enter_context(FileLock(settings.HOME / SNAPSHOT_LOCK))
            copy = settings.HOME / COPY_FILE  # always the same, so that killed runs do not pile up copies
            stack.callback(copy.unlink, missing_ok=True)
            copy_sqlite(Path(connection.settings_dict["NAME"]), copy)
            frozen.settings_dict |= {"NAME": f"{copy.as_uri()}?immutable=1", "OPTIONS": {}}
        stack.callback(frozen.close)
        if connection.vendor != "sqlite":
            stack.enter_context(transaction.atomic(using=ALIAS))
            frozen.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield ALIAS


def copy_sqlite(source: Path, target: Path) -> None:
    """Copy a SQLite database that is in use.

    Without a write-ahead log a reader keeps writers out, and SQLite's stepwise backup starts over at every write.
    So the file is copied without a lock, and writers wait only while the copy is compared with it in memory.
    """
    target.unlink(missing_ok=True)
    try:
        require_disk_space(source.stat().st_size)
    except CoverslipError as error:
        raise CoverslipError(f"The database has to be copied within {settings.HOME}, but {error}.") from error
    target.touch(mode=0o600)
    with closing(sqlite3.connect(source, timeout=60, isolation_level=None)) as reader:
        if reader.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            with closing(sqlite3.connect(target)) as writer:
                reader.backup(writer)
            return
        # Closing any descriptor of a file drops the process's locks on it, so these outlive the transaction.
        with source.open("rb", buffering=0) as live, target.open("r+b", buffering=0) as copy:
            _make_equal(live.fileno(), copy.fileno())
            os.fsync(copy.fileno())  # or the system might hold up the writes below
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM sqlite_master").fetchall()
            _make_equal(live.fileno(), copy.fileno())
            reader.execute("ROLLBACK")


def _make_equal(source: int, target: int) -> None:
    """Write the blocks that differ. Both arguments are file descriptors."""
    offset = 0
    while block := os.pread(source, BLOCK_BYTES, offset):
        if block == os.pread(target, len(block), offset):
            offset += len(block)
        else:
            offset += os.pwrite(target, block, offset)
    os.ftruncate(target, offset)
