"""Putting back the database from before the last upgrade, so that the earlier version can be installed again."""

import shutil
from typing import Any

import filelock
from django.apps.registry import Apps
from django.conf import settings
from django.db import connection, transaction

from coverslip.audit.models import Event, LedgerReceipt
from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from coverslip.storage.files import read_json, write_json
from coverslip.wording import counted
from coverslip_ops.backup.errors import explain_os_errors
from coverslip_ops.backup.file_restore import place_file, read_listings
from coverslip_ops.backup.manifest import Manifest, local_time
from coverslip_ops.backup.restore_checks import require_stopped, verify_backup
from coverslip_ops.backup.schema import MIGRATE_LOCK
from coverslip_ops.backup.sequences import continue_after, highest_ids
from coverslip_ops.backup.store import BackupStore
from coverslip_ops.backup.table_restore import load_tables
from coverslip_ops.backup.upgrade_copy import UNDOING_FILE, upgrade_copy
from coverslip_ops.ledger.closure import end_credentials
from training.rounds.models import Round

ACCESS_CLOSED = (
    "Access has been taken from somebody since the upgrade, so all accounts are deactivated, and all sessions, tokens "
    "and links end. Reopen a site admin with `coverslip change-user NAME --activate`. She checks members and "
    "passwords, and reactivates the others."
)


def undo_upgrade(*, confirmed: bool) -> dict[str, Any]:
    store = upgrade_copy()
    marker = store.folder / UNDOING_FILE
    with explain_os_errors(), filelock.FileLock(settings.HOME / MIGRATE_LOCK):
        manifest = store.manifest()
        if not manifest:
            raise CoverslipError(
                "There is no copy from before an upgrade; an erasure deletes it. To go back, restore a backup that "
                "the earlier version made."
            )
        verify_backup(store, manifest)
        # The database that an interrupted run leaves can no longer tell what has happened since the upgrade.
        since = read_json(marker) if marker.exists() else _changes_since(manifest)
        notes = [ACCESS_CLOSED] if since["removals"] else []
        state = f"the database as it was on {local_time(manifest.made_at)}"
        if not confirmed:
            lost = f"All work since then is lost ({counted(since['events'], 'event')} in the audit trail)."
            return {"summary": f"Nothing is changed yet. --yes puts back {state}. {lost}", "notes": notes}
        write_json(marker, since)
        old_apps = load_tables(store, manifest)
        continue_after(connection, since["highest_ids"])
        if since["removals"]:
            _close_all_access(old_apps)
        _restore_model_descriptions(store, manifest)
        marker.unlink()
        shutil.rmtree(store.folder)
    advice = "Install the earlier version now: any command of this one upgrades again."
    return {"summary": f"Put back {state}. {advice}", "notes": notes}


def _changes_since(manifest: Manifest) -> dict[str, Any]:
    """Refuses what would leave files in the home folder that the earlier database knows nothing of."""
    require_stopped()
    ids = highest_ids(connection, manifest.tables)
    for table in (Slide._meta.db_table, Round._meta.db_table):
        if ids.get(table, 0) > manifest.highest_ids.get(table, 0):
            raise CoverslipError(
                "Slides have been imported or rounds started since the upgrade, so the earlier database no longer "
                "fits the files. To go back, restore a backup that the earlier version made."
            )
    events = Event._meta.db_table
    receipts = LedgerReceipt._meta.db_table
    removals = LedgerReceipt.objects.count() if receipts in connection.introspection.table_names() else 0
    if receipts in manifest.tables:
        removals -= manifest.tables[receipts]["rows"]
    event_count = ids.get(events, 0) - manifest.highest_ids.get(events, 0)
    return {"highest_ids": ids, "events": event_count, "removals": removals}


@transaction.atomic
def _close_all_access(old_apps: Apps) -> None:
    """The ledger cannot be applied to an earlier version's tables."""
    end_credentials(old_apps)
    old_apps.get_model("accounts.User").objects.filter(guest=False).update(is_active=False)


def _restore_model_descriptions(store: BackupStore, manifest: Manifest) -> None:
    for folder, listing in read_listings(store, manifest, "Restoring files"):
        for name, entry in listing.items():
            if isinstance(entry, dict):
                place_file(store, entry, settings.HOME / folder / name)
