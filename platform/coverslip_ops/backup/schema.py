"""Migrating the database, either to this version or to the schema that a backup had."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import filelock
from django.apps.registry import Apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from coverslip.errors import CoverslipError
from coverslip_ops.backup.home_marker import database_has_data, mark_in_use, require_matching_home
from coverslip_ops.backup.read_only import stand_in_database, why_read_only
from coverslip_ops.backup.sequences import continue_after, highest_ids
from coverslip_ops.backup.upgrade_copy import UNDOING_FILE, keeping_a_copy, upgrade_copy
from coverslip_ops.ledger.files import home_ledger

MIGRATE_LOCK = "migrate.lock"
RESTORING_FILE = "restoring.json"


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def unknown_migrations(names: Iterable[str] | None = None) -> set[str]:
    """The migrations that only a newer version has, among these or else the applied ones. Each is APP.NAME."""
    if names is None:
        names = map(".".join, MigrationRecorder(connection).applied_migrations())
    known = set()
    for key, migration in MigrationLoader(None).disk_migrations.items():
        known.add(key)
        known.update(migration.replaces)
    return set(names) - set(map(".".join, known))


def apply_migrations() -> None:
    """Migrate, and keep the id sequences. Django alters a SQLite table by making it anew, which would reset its own."""
    highest = highest_ids(connection, connection.introspection.django_table_names(only_existing=True))
    call_command("migrate", verbosity=0, interactive=False)
    continue_after(connection, highest)


def rebuild(migrations: Collection[str], tables: Collection[str]) -> Apps:
    """Drop Coverslip's tables, and these of another version, and apply just these migrations. Returns their models."""
    own_tables = {*connection.introspection.django_table_names(), *tables, MigrationRecorder.Migration._meta.db_table}
    with connection.schema_editor() as editor:
        for table in own_tables.intersection(connection.introspection.table_names()):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    executor = MigrationExecutor(connection)
    plan = []
    for migration, backwards in executor.migration_plan(executor.loader.graph.leaf_nodes()):
        if f"{migration.app_label}.{migration.name}" in migrations:
            plan.append((migration, backwards))
    return executor.migrate([], plan=plan).apps


def migrate() -> None:
    """Bring the database up to date, one process at a time, after keeping a copy of it."""
    cause = why_read_only()
    if cause:
        raise CoverslipError(
            f"The home folder {settings.HOME} cannot be written: {cause}. `coverslip backup` and `coverslip doctor` "
            "still work."
        )
    _require_nothing_unfinished()
    with filelock.FileLock(settings.HOME / MIGRATE_LOCK):
        _require_usable_database()
        mark_in_use()
        if is_behind():
            with keeping_a_copy() if database_has_data() else nullcontext():
                apply_migrations()
        with suppress(OSError):  # on a full disk, the first entry begins the line
            home_ledger().ensure_line()


@contextmanager
def readable_database(scratch: Path | None = None) -> Iterator[None]:
    """Like `migrate`, for a command that also works if the home folder is read-only. See `stand_in_database`."""
    if not why_read_only():
        migrate()
        yield
        return
    _require_nothing_unfinished()
    with stand_in_database(scratch):
        _require_usable_database()
        if is_behind():
            if connection.vendor != "sqlite":
                raise CoverslipError(
                    f"The database needs an upgrade, but no copy of it can be kept in {settings.HOME}, which is "
                    "read-only. Copy the home folder to a sound disk, and set COVERSLIP_HOME to that."
                )
            apply_migrations()
        yield


def _require_nothing_unfinished() -> None:
    if (settings.HOME / RESTORING_FILE).exists():
        raise CoverslipError(
            f"A restore into {settings.HOME} has not finished. Wait for it, or run `coverslip restore` again."
        )
    if (upgrade_copy().folder / UNDOING_FILE).exists():
        raise CoverslipError("Going back has not finished. Wait for it, or run `coverslip undo-upgrade --yes` again.")


def _require_usable_database() -> None:
    require_matching_home()
    if unknown_migrations():
        raise CoverslipError("A newer Coverslip has used this database. Install that version here too.")
