"""Migrating the database, either to this version or to the schema that a backup had."""

from collections.abc import Collection, Iterable

import filelock
from django.apps.registry import Apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from coverslip.errors import CoverslipError
from coverslip_ops.backup.home_marker import require_matching_home
from coverslip_ops.backup.sequences import continue_after, highest_ids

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
    """Bring the database up to date, one process at a time."""
    if (settings.HOME / RESTORING_FILE).exists():
        raise CoverslipError(
            f"A restore into {settings.HOME} has not finished. Wait for it, or run `coverslip restore` again."
        )
    with filelock.FileLock(settings.HOME / MIGRATE_LOCK):
        require_matching_home()
        if unknown_migrations():
            raise CoverslipError("A newer Coverslip has used this database. Install that version here too.")
        if is_behind():
            apply_migrations()
