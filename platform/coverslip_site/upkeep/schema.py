"""Where the database stands among the migrations, and taking it to where a backup's stood."""

from collections.abc import Collection, Iterable

from django.apps.registry import Apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from coverslip_site.upkeep.sequences import continue_after, highest_ids


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def unknown_migrations(names: Iterable[str] | None = None) -> set[str]:
    """Of these, each as APP.NAME, or else of the database's own: those that only a newer version has."""
    if names is None:
        names = map(".".join, MigrationRecorder(connection).applied_migrations())
    known = MigrationLoader(None).disk_migrations
    replaced = (key for migration in known.values() for key in migration.replaces)
    return set(names) - set(map(".".join, [*known, *replaced]))


def migrate_to_the_end() -> None:
    """Django changes a SQLite table by making it anew, which forgets the ids of its last deleted rows."""
    highest = highest_ids(connection, connection.introspection.django_table_names(only_existing=True))
    call_command("migrate", verbosity=0, interactive=False)
    continue_after(connection, highest)


def rebuild(migrations: Collection[str], tables: Collection[str]) -> Apps:
    """Drop Coverslip's tables, and these of another version, and apply just these migrations. Returns their models."""
    ours = {*connection.introspection.django_table_names(), *tables, MigrationRecorder.Migration._meta.db_table}
    with connection.schema_editor() as editor:
        for table in ours.intersection(connection.introspection.table_names()):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    executor = MigrationExecutor(connection)
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [(each, backwards) for each, backwards in whole if f"{each.app_label}.{each.name}" in migrations]
    return executor.migrate([], plan=plan).apps
