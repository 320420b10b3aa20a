"""The copies that upgrades, restores and killed backups leave in the home folder, which an erasure has to reach."""

import shutil
from collections.abc import Iterable
from contextlib import suppress

import filelock
from django.conf import settings

from coverslip_ops.backup.database_snapshot import COPY_FILE, SNAPSHOT_LOCK
from coverslip_ops.backup.file_restore import ASIDE, SQLITE_FILES
from coverslip_ops.backup.upgrade_copy import BEFORE_UPGRADE


def remove_leftover_copies(slide_digests: Iterable[str] = ()) -> None:
    """Delete every copy of the database, and the downloads and these slides among what a restore has set aside."""
    home = settings.HOME
    aside = home / ASIDE
    folders = [home / BEFORE_UPGRADE, aside / "jobs"]
    for digest in slide_digests:
        folders += aside.glob(f"slides/*/{digest}")
    for folder in folders:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    for name in SQLITE_FILES:
        (aside / name).unlink(missing_ok=True)
    with suppress(filelock.Timeout), filelock.FileLock(home / SNAPSHOT_LOCK, timeout=0):  # its holder deletes the copy
        (home / COPY_FILE).unlink(missing_ok=True)
