"""The highest id that each table has ever given out. Audit events and folders name deleted rows, so none may recur."""

from collections.abc import Iterable, Mapping

from django.db.backends.base.base import BaseDatabaseWrapper


def highest_ids(database: BaseDatabaseWrapper, tables: Iterable[str]) -> dict[str, int]:
    present, highest = set(database.introspection.table_names()), {}
    with database.cursor() as cursor:
        for table in (table for table in tables if table in present):
            if database.vendor == "sqlite":
                cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table])
            elif sequences := database.introspection.get_sequences(cursor, table):
                cursor.execute(
                    f"SELECT last_value FROM {database.ops.quote_name(sequences[0]['name'])} WHERE is_called"
                )
            else:
                continue
            if (row := cursor.fetchone()) and row[0]:
                highest[table] = row[0]
    return highest


def continue_after(database: BaseDatabaseWrapper, highest: Mapping[str, int]) -> None:
    """Never lowers a sequence, and passes over tables that are gone."""
    present, now = set(database.introspection.table_names()), highest_ids(database, highest)
    with database.cursor() as cursor:
        for table, last in highest.items():
            if table not in present or now.get(table, 0) >= last:
                continue
            if database.vendor == "sqlite":
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
            else:
                for sequence in database.introspection.get_sequences(cursor, table):
                    cursor.execute("SELECT setval(%s, %s)", [database.ops.quote_name(sequence["name"]), last])
