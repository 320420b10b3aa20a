"""Removing what a failed or abandoned project import has stored."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.jobs.interruptions import Stopped
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.projects.models import ProjectState
from coverslip_ops.archive.contents import (
    FOLDERS,
)
from coverslip_ops.archive.jobs import IMPORT_PROJECT, project_imports
from coverslip_ops.archive.row_writer import Guard, remove_rows


def discard_imported_data(job: Job, guard: Guard) -> None:
    """Empty the project that the job was building. Each step is in a `guard`, so that no later attempt loses work."""
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as trash, guard():
        for name in FOLDERS.values():
            folder = settings.HOME / name / str(job.project_id)
            if folder.exists():
                shutil.move(folder, Path(trash, name))
    remove_rows(job, guard)
    guest_ids = IMPORT_PROJECT.typed_arguments(job).get("guests", [])
    with guard():
        User.objects.filter(pk__in=guest_ids, guest=True).delete()


def discard_abandoned_imports() -> None:
    """Empty the projects of imports that ended unfinished, as their workers may have died before they could."""
    for job in _abandoned_imports():
        with suppress(Stopped):  # it is being tried again
            discard_imported_data(job, partial(_while_abandoned, job))


def _abandoned_imports() -> QuerySet[Job]:
    return project_imports().filter(project__state=ProjectState.IMPORTING).exclude(state__in=ACTIVE_STATES)


@contextmanager
def _while_abandoned(job: Job) -> Iterator[None]:
    """A transaction during which the job cannot be tried again. Raises `Stopped` if it has been already."""
    with transaction.atomic():
        if not _abandoned_imports().filter(pk=job.pk).select_for_update(of=["self"], no_key=True):
            raise Stopped
        yield
