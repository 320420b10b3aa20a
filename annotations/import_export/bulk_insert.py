"""Writing very many rows without keeping others from the database."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model

Each = TypeVar("Each")
VALUES_IN_A_QUERY = 900
# SQLite has one writer at a time and no queue: whoever waits looks again every tenth of a second.
TURN_SECONDS = 0.12


def pieces(whole: Sequence[Each], size: int = VALUES_IN_A_QUERY) -> Iterator[Sequence[Each]]:
    return (whole[start : start + size] for start in range(0, len(whole), size))


def let_others_write() -> None:
    if connection.vendor == "sqlite":
        time.sleep(TURN_SECONDS)


def insert(template: Model, **columns: Sequence[Any]) -> None:
    """Rows like the template, but for the columns, which hold values as the database takes them.

    `bulk_create` spends ten times as long on model instances, and would do so while holding the lock.
    """
    fields = [field for field in template._meta.concrete_fields if field is not template._meta.auto_field]
    count = len(next(iter(columns.values())))
    values = [
        columns.get(field.name) or [field.get_db_prep_save(field.pre_save(template, True), connection)] * count
        for field in fields
    ]
    quoted = connection.ops.quote_name
    start = f"INSERT INTO {quoted(template._meta.db_table)} ({', '.join(quoted(str(each.column)) for each in fields)})"
    blanks = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        for rows in pieces(list(zip(*values, strict=True)), VALUES_IN_A_QUERY // len(fields)):
            cursor.execute(f"{start} VALUES {', '.join([blanks] * len(rows))}", [each for row in rows for each in row])
