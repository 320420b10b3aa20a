"""Tables as gzipped lines of JSON that any engine can load: the names of the columns, then a list for each row.

A JSON column is kept as its text, which tells JSON's null from SQL's and spares parsing it.
"""

import base64
import gzip
import itertools
import json
from collections.abc import Callable
from datetime import timedelta
from typing import IO, Any

from django.apps.registry import Apps
from django.db import connection, connections, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

from coverslip_ops.backup.inventory import progress_bar
from coverslip_ops.backup.manifest import TableDump
from coverslip_ops.backup.objects import ObjectStore, ObjectWriter

FIELDS_WITHOUT_CONVERSION = (
    models.IntegerField,
    models.FloatField,
    models.BooleanField,
    models.CharField,
    models.TextField,
    models.JSONField,
)
ROWS_AT_ONCE = 500
BYTES_AT_ONCE = 2**20
Converter = Callable[[Any], Any]


def models_by_table(apps: Apps) -> dict[str, type[models.Model]]:
    tables = {}
    for model in apps.get_models(include_auto_created=True):
        if model._meta.managed and not model._meta.proxy:
            tables[model._meta.db_table] = model
    return tables


def applied_migrations(database: str) -> list[str]:
    """Each as APP.NAME."""
    loader = MigrationLoader(connections[database])
    return sorted(".".join(key) for key in loader.applied_migrations if key in loader.graph.nodes)


def dump_tables(store: ObjectStore, apps: Apps, database: str) -> dict[str, TableDump]:
    tables = {}
    for name, model in progress_bar(sorted(models_by_table(apps).items()), "Copying tables"):
        with store.new_object() as writer:
            rows, size = dump_table(model, database, writer)
        tables[name] = TableDump(sha256=writer.digest, rows=rows, bytes=size)
    return tables


def dump_table(model: type[models.Model], database: str, file: ObjectWriter) -> tuple[int, int]:
    """Returns the number of rows, and of their bytes before compression."""
    fields = model._meta.local_concrete_fields
    selected = map(_select_expression, fields)
    rows = model._base_manager.using(database).order_by("pk").values_list(*selected).iterator(ROWS_AT_ONCE)
    encode = json.JSONEncoder(separators=(",", ":"), default=_as_text).encode
    column_names = [field.column for field in fields]
    row_count = 0
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as dump:
        dump.write(f"{encode(column_names)}\n".encode())
        while batch := list(itertools.islice(rows, ROWS_AT_ONCE)):
            lines = [encode(row) + "\n" for row in batch]
            dump.write("".join(lines).encode())
            row_count += len(batch)
        return row_count, dump.tell()


def _select_expression(field: Any) -> Any:
    if isinstance(field, models.JSONField):
        return Cast(field.name, models.TextField())
    return field.attname


def load_table(model: type[models.Model], file: IO[bytes]) -> None:
    """`model` is the table as it was when it was dumped."""
    table = model._meta.db_table
    quote = connection.ops.quote_name
    fields = {field.column: field for field in model._meta.local_concrete_fields}
    with gzip.open(file) as dump, connection.cursor() as cursor:
        columns = json.loads(dump.readline())
        converters = {}
        for index, column in enumerate(columns):
            converter = _load_converter(fields[column])
            if converter:
                converters[index] = converter
        insert = f"INSERT INTO {quote(table)} ({', '.join(map(quote, columns))}) VALUES "
        placeholders = f"({', '.join(['%s'] * len(columns))})"
        while lines := dump.readlines(BYTES_AT_ONCE):
            rows = [_convert_row(json.loads(line), converters) for line in lines]
            if connection.vendor == "sqlite":
                cursor.executemany(insert + placeholders, rows)
            else:  # psycopg2's executemany makes a round trip for each row
                cursor.execute(insert + ", ".join([placeholders] * len(rows)), list(itertools.chain(*rows)))


def _load_converter(field: Any) -> Converter | None:
    """The function that turns a dumped value into the database's, if the column needs one."""
    while field.is_relation:
        field = field.target_field
    if isinstance(field, FIELDS_WITHOUT_CONVERSION):
        return None
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)


def _convert_row(row: Any, converters: dict[int, Converter]) -> Any:
    if not converters:
        return row
    values = list(row)
    for index, convert in converters.items():
        if values[index] is not None:
            values[index] = convert(values[index])
    return values


def _as_text(value: object) -> str:
    """As the field's `to_python` reads it. Times keep their microseconds, which Django's own encoder cuts short."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if isinstance(value, timedelta) else str(value)
