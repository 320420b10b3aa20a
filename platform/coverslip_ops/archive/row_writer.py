"""Writing an archive's rows under new ids, and removing them again. Short transactions let others work meanwhile."""

import itertools
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from django.db import DataError, IntegrityError, connection
from django.db.models import Model, UUIDField

from annotations.import_export.bulk_insert import pieces
from coverslip.errors import Damaged
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip_ops.archive.contents import (
    CARRIED,
    EMBEDDED_IDS,
    JOB,
    PROJECT,
    WITH_REFERENCES,
    columns_of,
    model_of,
    rows_of,
    target_of,
)
from coverslip_ops.archive.ids import Ids
from coverslip_ops.archive.row_reader import Row, blaming

BATCH = 900
Guard = Callable[[], AbstractContextManager[None]]
"""A transaction that raises `Stopped` if the rows are no longer the caller's to delete."""


class Store:
    """Give it the tables in the order of `CARRIED`."""

    def __init__(self, run: Run) -> None:
        self.ids, self._run = Ids(), run
        self._forward: list[tuple[str, Any, str, Any]] = []

    def fill_project(self, row: Row) -> None:
        """The job's own project takes over the archive's settings."""
        project_id = self._run.job.project_id
        self.ids.new[PROJECT][row.pop("id")] = project_id
        with blaming(PROJECT), self._run.fenced():
            Project.objects.filter(pk=project_id).update(**row)

    def add(self, table: str, rows: Iterable[Row]) -> None:
        model, waiting, new = model_of(table), iter(rows), self.ids.new[table]
        targets = {name: target for name, field in columns_of(table).items() if (target := target_of(field))}
        later = _forward_keys(table)
        with blaming(table):
            while batch := list(itertools.islice(waiting, BATCH)):
                olds = [row.pop("id") for row in batch]
                for old, row in zip(olds, batch, strict=True):
                    self._forward += [(table, old, name, to) for name in later if (to := row.pop(name, None))]
                    for name in targets.keys() & row.keys():
                        to = row.pop(name)
                        row[f"{name}_id"] = None if to is None else self.ids.of(targets[name], to)
                    for name, paths in EMBEDDED_IDS.get(table, {}).items():
                        if name in row:
                            row[name] = self.ids.within(row[name], paths)
                    if table in WITH_REFERENCES:
                        row.update(self.ids.in_references(row))
                expected = len(new) + len(olds)
                with self._run.fenced():
                    new.update(zip(olds, _insert(model, batch), strict=True))
                if len(new) != expected:
                    raise Damaged(f"{table} has an id twice")

    def finish(self) -> None:
        """Sets the foreign keys that lead to a later table, as a round's does to the version that it went on from."""
        for table, old, name, to in self._forward:
            target = self.ids.of(target_of(columns_of(table)[name]), to)
            model_of(table)._base_manager.filter(pk=self.ids.of(table, old)).update(**{name: target})


def _forward_keys(table: str) -> list[str]:
    return [name for name, field in columns_of(table).items() if target_of(field) in CARRIED[CARRIED.index(table) :]]


def remove_rows(job: Job, guard: Guard) -> None:
    """All but the import's job and its project. `delete` would load every row, and stop at those that are protected."""
    for table in filter(_forward_keys, CARRIED):
        with guard():
            rows_of(table, job.project, every=True).update(**dict.fromkeys(_forward_keys(table)))
    for table in reversed(CARRIED[1:]):
        rows = rows_of(table, job.project, every=True)
        if table == JOB:
            rows = rows.exclude(pk=job.pk)
        for ids in pieces(list(rows.values_list("pk", flat=True)), BATCH):
            with guard():
                model_of(table)._base_manager.filter(pk__in=ids)._raw_delete(connection.alias)


def _insert(model: type[Model], rows: list[Row]) -> list[Any]:
    """As `bulk_create`, but raw as `loaddata` is, so that the times of creation stay."""
    own_ids = isinstance(model._meta.pk, UUIDField)
    objects = [model(**row, **({"id": uuid.uuid4()} if own_ids else {})) for row in rows]
    fields = [field for field in model._meta.concrete_fields if own_ids or not field.primary_key]
    size, ids = max(1, connection.ops.bulk_batch_size(fields, objects)), []
    try:
        for start in range(0, len(objects), size):
            ids += model._base_manager._insert(  # type: ignore[attr-defined]
                objects[start : start + size], fields, returning_fields=[model._meta.pk], raw=True
            )
    except (IntegrityError, DataError) as error:
        raise Damaged(f"the rows of {model._meta.label_lower} contradict each other or lack something") from error
    return [each.pk for each in objects] if own_ids else [row[0] for row in ids]
