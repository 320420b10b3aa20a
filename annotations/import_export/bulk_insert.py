"""Writing very many rows without keeping others from the database."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model

Element = TypeVar("Element")
VALUES_IN_A_QUERY = 900
# SQLite has one writer at a time and no queue: whoever waits looks again every tenth of a second.
TURN_SECONDS = 0.12


def chunks(sequence: Sequence[Element], size: int = VALUES_IN_A_QUERY) -> Iterator[Sequence[Element]]:
    """Consecutive slices of this size. The last may be shorter."""
    for start in range(0, len(sequence), size):
        yield sequence[start : start + size]


def let_others_write() -> None:
    if connection.vendor == "sqlite":
        time.sleep(TURN_SECONDS)


def insert(template: Model, **columns: Sequence[Any]) -> None:
    """Insert copies of the template that differ in these columns, whose values are as the database takes them.

    `bulk_create` spends ten times as long on model instances, and would do so while holding the lock.
    """
    fields = [field for field in template._meta.concrete_fields if field is not template._meta.auto_field]
    row_count = len(next(iter(columns.values())))
    values = []
    for field in fields:
        if field.name in columns:
            values.append(columns[field.name])
        else:
            template_value = field.get_db_prep_save(field.pre_save(template, True), connection)
            values.append([template_value] * row_count)
    rows = list(zip(*values, strict=True))

    quote = connection.ops.quote_name
    column_names = ", ".join(quote(str(field.column)) for field in fields)
    statement = f"INSERT INTO {quote(template._meta.db_table)} ({column_names}) VALUES "
    placeholders = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        for chunk in chunks(rows, VALUES_IN_A_QUERY // len(fields)):
            cursor.execute(statement + ", ".join([placeholders] * len(chunk)), list(chain.from_iterable(chunk)))
