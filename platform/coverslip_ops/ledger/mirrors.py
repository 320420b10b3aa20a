"""The copies of the ledger that lie beside the backups, for the day when the home folder is lost."""

import logging
import threading
from collections import defaultdict
from pathlib import Path

from django.conf import settings

from coverslip.audit.models import LedgerReceipt
from coverslip_ops.backup.last_backup import backup_folders
from coverslip_ops.backup.store import LABEL_FILE
from coverslip_ops.ledger.files import PENDING, Ledger, home_ledger

logger = logging.getLogger(__name__)
PATIENCE_SECONDS = 3
_locks = defaultdict[Path, threading.Lock](threading.Lock)


def copy_to_backups() -> None:
    """Give each backup that can be reached the entries that it lacks. A share that hangs is not waited for."""
    home = home_ledger()
    threads = [threading.Thread(target=_catch_up, args=(home, folder), daemon=True) for folder in backup_folders()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(PATIENCE_SECONDS)


def _catch_up(home: Ledger, folder: Path) -> None:
    if not _locks[folder].acquire(timeout=PATIENCE_SECONDS):  # or threads would pile up behind a share that hangs
        return
    try:
        if (folder / LABEL_FILE).exists():  # otherwise its disk is away, and this is the bare mount point
            mirror = Ledger(folder, settings.SECRET_KEY)
            for entry in filter(None, map(home.entry, home.ids() - mirror.ids())):
                mirror.write(entry)
    except OSError:
        logger.info("The ledger could not be copied to a backup's folder, which `doctor` names", exc_info=True)
    finally:
        _locks[folder].release()


def copy_whole_ledger(folder: Path) -> None:
    """For a backup that is being made. It mends damaged copies, and writes nothing in the home folder."""
    home = home_ledger()
    committed = LedgerReceipt.objects.filter(pk__in=home.ids(PENDING)).values_list("pk", flat=True)
    entries = map(home.entry, {*committed, *home.ids()})
    Ledger(folder, settings.SECRET_KEY).add_missing(filter(None, entries))


def count_uncopied(folder: Path) -> int:
    """The entries that a backup's folder lacks, or all if it cannot be read."""
    entry_ids = home_ledger().ids()
    try:
        return len(entry_ids - Ledger(folder, settings.SECRET_KEY).ids())
    except OSError:
        return len(entry_ids)
