"""Gathering the ledger for a restore, and judging whether it is complete.

Only a home folder's ledger can be. The copy beside a backup lacks whatever happened while its disk was away.
"""

import uuid
from dataclasses import dataclass
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip_ops.backup.manifest import Manifest
from coverslip_ops.ledger.entries import RESTORED, Entry
from coverslip_ops.ledger.files import Contents, Ledger, home_ledger


@dataclass(frozen=True)
class RecoveredLedger:
    """`doubt` says why entries may be missing, and is empty if none can be. `left_out` counts those of side lines."""

    entries: list[Entry]
    doubt: str
    left_out: int

    def highest_ids(self) -> dict[str, int]:
        """By table. They are not given out again, so that the audit trail never confuses two rows."""
        highest: dict[str, int] = {}
        for entry in self.entries:
            for row in entry.rows:
                table = apps.get_model(row.model)._meta.db_table
                highest[table] = max(row.id, highest.get(table, 0))
        return highest


def recover_ledger(folder: Path, manifest: Manifest, newest: Manifest, old_home: Path | None) -> RecoveredLedger:
    """For restoring `manifest` from `folder`. `old_home` is the last home folder, by the admin's word."""
    last_home = Ledger(old_home or settings.HOME, manifest.secret_key).read()
    if old_home and not last_home.line:
        raise CoverslipError(f"{old_home} holds no ledger of the installation that made this backup. Check --old-home.")
    beside = Ledger(folder, manifest.secret_key).read()
    side_ids = {entry.id for entry in beside.entries.values() if entry.line in newest.side_lines}
    entries = {entry.id: entry for entry in beside.entries.values() if entry.id not in side_ids}
    entries |= _earlier_home(newest).entries
    entries |= last_home.entries
    return RecoveredLedger(
        entries=sorted(entries.values(), key=lambda entry: (entry.at, entry.id)),
        doubt=_doubt(manifest, last_home, set(entries)),
        left_out=sum(beside.entries[entry_id].action != RESTORED for entry_id in side_ids - entries.keys()),
    )


def _earlier_home(newest: Manifest) -> Contents:
    """The home folder that made the backup may still be there, but a later one may have taken over from it."""
    try:
        return Ledger(Path(newest.home), newest.secret_key).read() if newest.home else Contents()
    except OSError:
        return Contents()


def _doubt(manifest: Manifest, last_home: Contents, known_ids: set[str]) -> str:
    if not manifest.line:
        return "the backup was made before Coverslip kept a ledger"
    if not last_home.line:
        return "the last home folder was not given (--old-home)"
    if last_home.damaged:
        return "the home folder's ledger is damaged"
    if manifest.line not in last_home.known_lines or not known_ids <= last_home.entries.keys():
        return "the home folder's ledger lacks a part of what has happened"
    for entry in last_home.restores:
        if entry.line not in manifest.known_lines and not entry.details["complete"]:
            return "an earlier restore had to do without the home folder"
    return ""


def begin_line(folder: Path, manifest: Manifest, recovered: RecoveredLedger) -> list[str]:
    """Give the restored installation the ledger and a line of its own. Returns notes."""
    line = uuid.uuid4().hex
    details = {"after": manifest.line, "complete": not recovered.doubt}
    restored = Entry(uuid.uuid4().hex, line, timezone.now().isoformat(), RESTORED, details=details)
    entries = [restored, *recovered.entries]  # first the doubt, so that no crash can lose it
    home = home_ledger()
    home.add_missing(entries)
    home.set_line(line)
    for entry_id in home.read().damaged:
        home.delete(entry_id)
    try:
        Ledger(folder, manifest.secret_key).add_missing(entries)
    except OSError as error:
        return [f"The ledger in {folder} cannot be written ({error.strerror}). Make a new backup soon."]
    return []
