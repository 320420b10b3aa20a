"""Putting a backup's tables into the database."""

from django.apps.registry import Apps
from django.db import DataError, IntegrityError, connection, transaction

from coverslip.errors import CoverslipError
from coverslip_ops.backup import schema
from coverslip_ops.backup.errors import describe_database_error
from coverslip_ops.backup.inventory import progress_bar
from coverslip_ops.backup.manifest import Manifest
from coverslip_ops.backup.sequences import continue_after
from coverslip_ops.backup.store import BackupStore
from coverslip_ops.backup.table_dumps import load_table, models_by_table


def load_tables(store: BackupStore, manifest: Manifest) -> Apps:
    """Give the database the schema that the backup had, and fill it in one transaction. Returns its models."""
    apps = schema.rebuild(manifest.migrations, manifest.tables)
    models = models_by_table(apps)
    where = ""
    try:
        with transaction.atomic():
            with connection.cursor() as cursor:
                for name in models:  # a migration may have added rows, which the backup has too
                    cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
            for name, table in progress_bar(list(manifest.tables.items()), "Loading tables"):
                where = f" in {name}"
                load_table(models[name], store.open(table["sha256"]))
            continue_after(connection, manifest.highest_ids)
            where = ""  # foreign keys are checked at the commit, for all tables
    except (DataError, IntegrityError, ValueError) as error:  # PostgreSQL is stricter than SQLite about text
        cause = describe_database_error(error)
        raise CoverslipError(f"Nothing was restored, as the database refuses a row{where}: {cause}.") from error
    if connection.vendor != "sqlite":  # or the first queries are planned for empty tables
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, models))}")
    return apps
