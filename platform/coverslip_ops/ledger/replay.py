"""Applying the ledger to a restored database."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Model
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.accounts.people import search_accounts
from coverslip.audit.events import record_event
from coverslip.audit.models import LedgerReceipt
from coverslip.projects.models import Project
from coverslip.wording import listed
from coverslip_ops.erasure.file_cleanup import compact_database
from coverslip_ops.ledger.entries import Entry
from coverslip_ops.ledger.kinds import ERASURES, REMOVALS
from coverslip_ops.ledger.recording import without_recording
from studies.design.models import UNDER_WAY, Reader


def replay(entries: Sequence[Entry]) -> Counter[str]:
    """Repeat the entries that the database has no receipt for. Counts, by action, those that had come back."""
    receipts = set(LedgerReceipt.objects.values_list("pk", flat=True))
    repeated = Counter[str]()
    with without_recording():
        for entry in entries:
            if entry.id in receipts or entry.action not in REMOVALS:
                continue
            if REMOVALS[entry.action](entry):
                repeated[entry.action] += 1
                _record_repeat(entry)
            LedgerReceipt.objects.create(id=entry.id, action=entry.action)
    if repeated.keys() & ERASURES:
        compact_database()
    return repeated


def _record_repeat(entry: Entry) -> None:
    user = entry.find(User).first()
    project = entry.find(Project).first()
    subject: Model | None = user or project
    if subject:
        day = timezone.localdate(datetime.fromisoformat(entry.at)).isoformat()
        details = {"project": project.pk} if project else {}
        record_event(None, "repeated removal", subject, removal=entry.action, day=day, **details)


class WaysIn:
    """Who has a password or a reader's link now, to tell later who needs a new one."""

    def __init__(self) -> None:
        self._with_password = self._usernames_with_password()
        self._with_link = set(Reader.objects.exclude(digest="").values_list("pk", flat=True))

    @staticmethod
    def _usernames_with_password() -> set[str]:
        return {user.username for user in search_accounts() if user.has_usable_password()}

    def notes_on_losses(self) -> list[str]:
        notes = []
        open_accounts = search_accounts().exclude(is_active=False, unconfirmed=False)
        lost_password = self._with_password - self._usernames_with_password()
        names = [user.username for user in open_accounts if user.username in lost_password]
        if names:
            notes.append(
                f"The password or second factor of {listed(names, len(names))} has changed since the backup, so the "
                "old password no longer works. Give each a link with `coverslip reset-password NAME --link`."
            )
        unlinked = Reader.objects.filter(pk__in=self._with_link, digest="", study__stage__in=UNDER_WAY)
        studies = sorted(set(unlinked.values_list("study__name", flat=True)))
        if studies:
            notes.append(f"Readers of {listed(studies)} need new links.")
        if open_accounts.exists() and not open_accounts.filter(is_superuser=True).exists():
            notes.append("No site admin is left. Appoint one with `coverslip change-user NAME --admin`.")
        return notes
