"""Tables as gzipped lines of JSON that any engine can load: the names of the columns, then a list for each row.

A JSON column is kept as its text, which tells JSON's null from SQL's and spares parsing it.
"""

import base64
import gzip
import itertools
import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from django.apps.registry import Apps
from django.conf import settings
from django.db import connection, models
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

HOME = "COVERSLIP_HOME"
"""Stands for the home folder in the paths of uploads, since a backup may be restored into another."""
WITH_PATHS = {("jobs_job", "arguments"), ("annotations_annotationimport", "paths")}
AS_IN_JSON = models.IntegerField, models.FloatField, models.BooleanField, models.CharField, models.TextField
ROWS_AT_ONCE, BYTES_AT_ONCE = 500, 2**20
Converter = Callable[[Any], Any]


def tables_of(apps: Apps) -> dict[str, type[models.Model]]:
    every = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in every if model._meta.managed and not model._meta.proxy}


def dump_table(model: type[models.Model], database: str, file: IO[bytes]) -> tuple[int, int]:
    """Returns the number of rows, and of their bytes before packing."""
    fields, table = model._meta.local_concrete_fields, model._meta.db_table
    selected = [
        Cast(each.name, models.TextField()) if isinstance(each, models.JSONField) else each.attname for each in fields
    ]
    rows = model._base_manager.using(database).order_by("pk").values_list(*selected).iterator(ROWS_AT_ONCE)
    move = _moving(str(settings.HOME), HOME)
    converters = {at: move for at, field in enumerate(fields) if (table, field.column) in WITH_PATHS}
    encode, count = json.JSONEncoder(separators=(",", ":"), default=_as_text).encode, 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
        packed.write(f"{encode([field.column for field in fields])}\n".encode())
        while batch := [encode(_converted(row, converters)) for row in itertools.islice(rows, ROWS_AT_ONCE)]:
            packed.write("\n".join([*batch, ""]).encode())
            count += len(batch)
        return count, packed.tell()


def load_table(model: type[models.Model], path: Path) -> None:
    """`model` is the table as it was when it was dumped."""
    table, quote = model._meta.db_table, connection.ops.quote_name
    known = {field.column: field for field in model._meta.local_concrete_fields}
    with gzip.open(path) as lines, connection.cursor() as cursor:
        fields = [known[column] for column in json.loads(lines.readline())]
        converters = {at: converter for at, field in enumerate(fields) if (converter := _converter(table, field))}
        insert = f"INSERT INTO {quote(table)} ({', '.join(quote(str(field.column)) for field in fields)}) VALUES "
        places = f"({', '.join(['%s'] * len(fields))})"
        while batch := [_converted(json.loads(line), converters) for line in lines.readlines(BYTES_AT_ONCE)]:
            if connection.vendor == "sqlite":
                cursor.executemany(insert + places, batch)
            else:  # psycopg2's executemany makes a round trip for each row
                cursor.execute(insert + ", ".join([places] * len(batch)), list(itertools.chain(*batch)))


def _converter(table: str, field: Any) -> Converter | None:
    if (table, field.column) in WITH_PATHS:
        return _moving(HOME, str(settings.HOME))
    while field.is_relation:
        field = field.target_field
    if isinstance(field, (*AS_IN_JSON, models.JSONField)):
        return None
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)


def _converted(row: Any, converters: dict[int, Converter]) -> Any:
    if converters:
        row = list(row)
        for at, convert in converters.items():
            row[at] = None if row[at] is None else convert(row[at])
    return row


def _moving(old_home: str, new_home: str) -> Converter:
    old, new = (json.dumps(f"{home}/uploads/")[:-1] for home in (old_home, new_home))
    return lambda text: json.dumps(json.loads(text)).replace(old, new)


def _as_text(value: object) -> str:
    """As the field's `to_python` reads it. Times keep their microseconds, which Django's own encoder cuts short."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if isinstance(value, timedelta) else str(value)
