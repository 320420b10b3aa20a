"""Writing an archive's rows under new ids, and removing them again. Short transactions let others work meanwhile."""

import itertools
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from django.db import DataError, IntegrityError, connection
from django.db.models import Model, UUIDField

from annotations.import_export.bulk_insert import chunks
from coverslip.errors import DamagedFile
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip_ops.archive.contents import (
    CARRIED,
    EMBEDDED_IDS,
    JOB,
    PROJECT,
    WITH_REFERENCES,
    carried_columns,
    project_rows,
    related_table,
    table_model,
)
from coverslip_ops.archive.ids import IdMap
from coverslip_ops.archive.row_reader import Row, report_as_damage

BATCH_SIZE = 900
Guard = Callable[[], AbstractContextManager[None]]
"""A transaction that raises `Stopped` if the rows are no longer the caller's to delete."""


class DeferredKey(NamedTuple):
    """A foreign key that can only be set once all tables are stored. The ids are the archive's."""

    table: str
    row_id: Any
    column: str
    related_id: Any


class RowWriter:
    """Stores an archive's tables, which it must be given in the order of `CARRIED`."""

    def __init__(self, run: Run) -> None:
        self.ids = IdMap()
        self._run = run
        self._deferred_keys: list[DeferredKey] = []

    def fill_project(self, row: Row) -> None:
        """Give the job's own project the archive's settings."""
        project_id = self._run.job.project_id
        self.ids.new_ids[PROJECT][row.pop("id")] = project_id
        with report_as_damage(PROJECT), self._run.fenced():
            Project.objects.filter(pk=project_id).update(**row)

    def add_table(self, table: str, rows: Iterable[Row]) -> None:
        model = table_model(table)
        foreign_keys = _foreign_keys(table)
        forward_keys = _forward_keys(table)
        new_ids = self.ids.new_ids[table]
        remaining = iter(rows)
        with report_as_damage(table):
            while batch := list(itertools.islice(remaining, BATCH_SIZE)):
                old_ids = [row.pop("id") for row in batch]
                for old_id, row in zip(old_ids, batch, strict=True):
                    self._defer_keys(table, old_id, row, forward_keys)
                    self._translate_ids(table, row, foreign_keys)
                expected_count = len(new_ids) + len(old_ids)
                with self._run.fenced():
                    new_ids.update(zip(old_ids, _insert(model, batch), strict=True))
                if len(new_ids) != expected_count:
                    raise DamagedFile(f"{table} has an id twice")

    def _defer_keys(self, table: str, old_id: Any, row: Row, columns: list[str]) -> None:
        for column in columns:
            related_id = row.pop(column, None)
            if related_id:
                self._deferred_keys.append(DeferredKey(table, old_id, column, related_id))

    def _translate_ids(self, table: str, row: Row, foreign_keys: dict[str, str]) -> None:
        for column in foreign_keys.keys() & row.keys():
            old_id = row.pop(column)
            row[f"{column}_id"] = None if old_id is None else self.ids.foreign_key(foreign_keys[column], old_id)
        for column, paths in EMBEDDED_IDS.get(table, {}).items():
            if column in row:
                row[column] = self.ids.translate_json(row[column], paths)
        if table in WITH_REFERENCES:
            row.update(self.ids.translate_references(row))

    def set_deferred_keys(self) -> None:
        for table, row_id, column, related_id in self._deferred_keys:
            related = related_table(carried_columns(table)[column])
            new_related_id = self.ids.foreign_key(related, related_id)
            new_row_id = self.ids.foreign_key(table, row_id)
            table_model(table)._base_manager.filter(pk=new_row_id).update(**{column: new_related_id})


def _foreign_keys(table: str) -> dict[str, str]:
    """The table that each of its foreign keys leads to."""
    return {name: related_table(field) for name, field in carried_columns(table).items() if related_table(field)}


def _forward_keys(table: str) -> list[str]:
    """The foreign keys that lead to this table or a later one, as a round's does to the version it went on from."""
    later_tables = CARRIED[CARRIED.index(table) :]
    return [name for name, related in _foreign_keys(table).items() if related in later_tables]


def remove_rows(job: Job, guard: Guard) -> None:
    """Delete the rows that an import has stored. Its job and its project stay.

    Django's `delete` would load every row, and stop at those that are protected.
    """
    for table in CARRIED:
        forward_keys = _forward_keys(table)
        if forward_keys:
            with guard():
                project_rows(table, job.project, every=True).update(**dict.fromkeys(forward_keys, None))
    for table in reversed(CARRIED[1:]):
        rows = project_rows(table, job.project, every=True)
        if table == JOB:
            rows = rows.exclude(pk=job.pk)
        for ids in chunks(list(rows.values_list("pk", flat=True)), BATCH_SIZE):
            with guard():
                table_model(table)._base_manager.filter(pk__in=ids)._raw_delete(connection.alias)


def _insert(model: type[Model], rows: list[Row]) -> list[Any]:
    """Insert the rows and return their ids. The insert is raw, as in `loaddata`, so that times of creation stay."""
    has_uuids = isinstance(model._meta.pk, UUIDField)
    if has_uuids:
        for row in rows:
            row["id"] = uuid.uuid4()
    objects = [model(**row) for row in rows]
    fields = [field for field in model._meta.concrete_fields if has_uuids or not field.primary_key]
    batch_size = max(1, connection.ops.bulk_batch_size(fields, objects))
    returned = []
    try:
        for batch in chunks(objects, batch_size):
            returned += model._base_manager._insert(  # type: ignore[attr-defined]
                batch, fields, returning_fields=[model._meta.pk], raw=True
            )
    except (IntegrityError, DataError) as error:
        raise DamagedFile(f"the rows of {model._meta.label_lower} contradict each other or lack something") from error
    if has_uuids:
        return [row["id"] for row in rows]
    return [pk for (pk,) in returned]
