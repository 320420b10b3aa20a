"""Reading an installation whose home folder can no longer be written, as on a failing disk."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from coverslip.errors import CoverslipError
from coverslip.storage.checksums import file_stamps
from coverslip_ops.backup.errors import describe_os_error

REFUSALS = (errno.EROFS, errno.EIO, errno.EACCES, errno.EPERM)
SQLITE_SUFFIXES = ("", "-journal", "-wal")
MAX_COPIES = 5


def why_read_only() -> str:
    """The system's reason for refusing to write in the home folder, or an empty string. A full disk does not count."""
    try:
        tempfile.TemporaryFile(dir=settings.HOME).close()
    except OSError as error:
        if error.errno in REFUSALS:
            return str(error.strerror)
    return ""


@contextmanager
def stand_in_database(parent: Path | None = None) -> Iterator[None]:
    """Within the block, SQLite works on a copy in `parent`, or else in the system's temporary folder.

    It has to write even to be read, if a crash has left a journal to roll back or a log to take in.
    """
    if connection.vendor != "sqlite":
        yield
        return
    original = connection.settings_dict["NAME"]
    with _explain_copying():
        folder = tempfile.TemporaryDirectory(prefix="new-coverslip-", dir=parent)
    with folder:
        copy = Path(folder.name, "coverslip.sqlite3")
        with _explain_copying():
            _copy_with_journal(Path(original), copy)
        connection.close()
        connection.settings_dict["NAME"] = copy
        try:
            yield
        finally:
            connection.close()
            connection.settings_dict["NAME"] = original


@contextmanager
def _explain_copying() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CoverslipError(
            f"The home folder is read-only, so its database has to be copied, which failed: "
            f"{describe_os_error(error)}. If there was no place for the copy, set TMPDIR to a folder with room."
        ) from error


def _copy_with_journal(source: Path, target: Path) -> None:
    """The folder may be read-only to this process alone, so a copy counts only if nothing changed meanwhile."""
    copies = {Path(f"{source}{suffix}"): Path(f"{target}{suffix}") for suffix in SQLITE_SUFFIXES}
    if not source.exists():
        raise CoverslipError(f"{settings.HOME} is read-only and holds no database. Check COVERSLIP_HOME.")
    for _ in range(MAX_COPIES):
        stamps = list(map(file_stamps, copies))
        for file, copy in copies.items():
            copy.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(file, copy)
        if stamps == list(map(file_stamps, copies)):
            return
    raise CoverslipError("The database is in use, but this command may not write it. Run it as the server's user.")
