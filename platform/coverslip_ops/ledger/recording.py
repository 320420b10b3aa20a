"""Writing the ledger. Every change records an audit event, and those that take something away become entries.

An entry is on the disk before its transaction commits, so the home folder's ledger never lacks one. It is pending until
the commit is known, from the process itself or later from the receipt that the transaction has left in the database.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Model

from coverslip.audit.models import Event, LedgerReceipt
from coverslip.errors import CoverslipError
from coverslip_ops.backup.errors import describe_os_error
from coverslip_ops.ledger.entries import Entry
from coverslip_ops.ledger.files import PENDING, home_ledger
from coverslip_ops.ledger.mirrors import copy_to_backups

CATCH_UP_SECONDS = 30
_is_recording = ContextVar("is_recording", default=True)


@contextmanager
def without_recording() -> Iterator[None]:
    """For repeating what the ledger has already."""
    token = _is_recording.set(False)
    try:
        yield
    finally:
        _is_recording.reset(token)


def record_removal(event: Event, subject: Model, **signal: Any) -> None:
    """Receives every audit event."""
    from coverslip_ops.ledger import kinds  # brings the eraser, which a process need not load at its start

    if event.action not in kinds.REMOVALS or not _is_recording.get():
        return
    rows, details = kinds.describe(event, subject)
    ledger = home_ledger()
    with transaction.atomic():
        receipt = LedgerReceipt.objects.create(id=uuid.uuid4().hex, action=event.action)
        try:
            entry = Entry(receipt.id, ledger.ensure_line(), event.at.isoformat(), event.action, rows, details)
            ledger.write(entry, PENDING)
        except OSError as error:
            raise CoverslipError(
                f"Nothing was changed, as the ledger of removals cannot be written: {describe_os_error(error)}."
            ) from error
        transaction.on_commit(partial(_publish, receipt.id), robust=True)


def _publish(entry_id: str) -> None:
    home_ledger().commit(entry_id)
    copy_to_backups()


def settle_pending_entries() -> None:
    """Commit or discard the entries of processes that died, and of transactions that were rolled back."""
    ledger = home_ledger()
    for entry_id in ledger.ids(PENDING):
        with transaction.atomic():
            # Inserting the same key waits for a transaction that is still under way.
            receipt, was_rolled_back = LedgerReceipt.objects.get_or_create(id=entry_id)
            if was_rolled_back:
                receipt.delete()
                ledger.discard(entry_id)
            else:
                ledger.commit(entry_id)


def keep_ledger() -> None:
    """Catch up after crashes, and with backup disks that were away. Workers call this now and then."""
    settle_pending_entries()
    copy_to_backups()
