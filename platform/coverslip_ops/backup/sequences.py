"""The highest id that each table has ever given out. Audit events and folders name deleted rows, so none may recur."""

from collections.abc import Iterable, Mapping

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper


def highest_ids(database: BaseDatabaseWrapper, tables: Iterable[str]) -> dict[str, int]:
    """By table. Those that are gone, or have never given out an id, are left out."""
    present = set(database.introspection.table_names())
    highest = {}
    with database.cursor() as cursor:
        for table in tables:
            last_id = _last_id(database, cursor, table) if table in present else 0
            if last_id:
                highest[table] = last_id
    return highest


def _last_id(database: BaseDatabaseWrapper, cursor: CursorWrapper, table: str) -> int:
    if database.vendor == "sqlite":
        cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [table])
    else:
        sequences = database.introspection.get_sequences(cursor, table)
        if not sequences:
            return 0
        sequence = database.ops.quote_name(sequences[0]["name"])
        cursor.execute(f"SELECT last_value FROM {sequence} WHERE is_called")
    row = cursor.fetchone()
    return row[0] if row else 0


def continue_after(database: BaseDatabaseWrapper, highest: Mapping[str, int]) -> None:
    """Make each table's next id follow the one given. No sequence is lowered, and tables that are gone are skipped."""
    present = set(database.introspection.table_names())
    current = highest_ids(database, highest)
    with database.cursor() as cursor:
        for table, last_id in highest.items():
            if table in present and current.get(table, 0) < last_id:
                _set_last_id(database, cursor, table, last_id)


def _set_last_id(database: BaseDatabaseWrapper, cursor: CursorWrapper, table: str, last_id: int) -> None:
    if database.vendor == "sqlite":
        cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
        cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last_id])
    else:
        for sequence in database.introspection.get_sequences(cursor, table):
            cursor.execute("SELECT setval(%s, %s)", [database.ops.quote_name(sequence["name"]), last_id])
