"""An archive becomes a new project, whole or not at all.

It is built in the state `importing`, which hides it, and one last transaction makes it ready.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.models import ACTIVE, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run, Stopped
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.lifecycle import check_name
from coverslip.projects.models import Project, ProjectState, Role
from coverslip.storage.checksums import record_checksums
from coverslip.storage.safe_zip import SafeZipReader, open_zip
from coverslip.wording import counted, listed
from coverslip_ops.archive import folders
from coverslip_ops.archive.contents import (
    CARRIED,
    FOLDERS,
    FORMAT,
    PERSON,
    PROJECT,
    SLIDE,
    VERSION,
    WITH_REFERENCES,
    model_of,
)
from coverslip_ops.archive.exporter import summed_up
from coverslip_ops.archive.ids import Ids
from coverslip_ops.archive.jobs import IMPORT_PROJECT, ProjectImportArguments
from coverslip_ops.archive.people import admit, read_people
from coverslip_ops.archive.row_reader import blaming, check_tables, legacy_names, read_rows
from coverslip_ops.archive.row_writer import Guard, Store, remove_rows
from studies.design.models import UNDER_WAY
from training.methods.inference.card import write_card
from training.methods.inference.sandbox import try_models
from training.predictions.scheduling import request_predictions


def start_project_import(*, path: Path, by: User | None, name: str = "", people: str = "") -> Job:
    """`name` replaces the archive's. `people` says which of its people have accounts here, as THERE=HERE,..."""
    with open_zip(path, "project", FORMAT) as parcel:
        check_tables(parcel)
        (row,) = read_rows(parcel, PROJECT)
        check_name(name := (name or row.get("name", "")).strip())
        read_people(parcel, people)
    arguments = ProjectImportArguments(path=str(path.absolute()), name=name, people=people)
    with transaction.atomic():
        project = Project.objects.create(name=name, state=ProjectState.IMPORTING, answers=[])
        return submit(IMPORT_PROJECT, project=project, title=f"Import the project {name}", arguments=arguments, by=by)


def project_imports() -> QuerySet[Job]:
    return Job.objects.filter(kind=IMPORT_PROJECT.name)


def run_import_project(run: Run, arguments: ProjectImportArguments) -> dict[str, Any]:
    job = run.job
    if job.project.state == ProjectState.IMPORTING:
        _discard_abandoned_imports()
        _discard(job, run.clearing_away)  # what an earlier attempt has left
        try:
            with (
                open_zip(Path(arguments["path"]), "project", FORMAT) as parcel,
                tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as staging,
            ):
                check_tables(parcel)
                parcel.unpack(folders.is_wanted, Path(staging), lambda done: run.report(0.5 * done, "Unpacking"))
                _check_files(parcel, Path(staging), run)
                _build(parcel, Path(staging), run)
        except BaseException:
            with suppress(Stopped):  # the rows are a later attempt's
                _discard(job, run.clearing_away)
            raise
    discard_uploads([arguments["path"]])
    return job.result


def _check_files(parcel: SafeZipReader, staging: Path, run: Run) -> None:
    models = []
    with blaming(SLIDE):
        for row in read_rows(parcel, SLIDE):
            run.report(0.5, "Checking the slides and models")
            if (folder := folders.staged(staging, SLIDE, row["id"])).exists():
                folders.check_slide(row, folder)
    with blaming(VERSION):
        for row in read_rows(parcel, VERSION):
            models.append(folders.staged(staging, VERSION, row["id"]))
            folders.prepare_model(row, models[-1])
    folders.check_maps(staging)
    try_models(models)


def _build(parcel: SafeZipReader, staging: Path, run: Run) -> None:
    job, store, people = run.job, Store(run), read_people(parcel, run.job.arguments["people"])
    with run.fenced():
        store.ids.new[PERSON] = admit(people)
        job.arguments["guests"] = [store.ids.new[PERSON][pk] for pk, _, account in people if not account]
        job.save(update_fields=["arguments"])
    (row,) = read_rows(parcel, PROJECT)
    store.fill_project(row | {"name": job.arguments["name"]})
    names = legacy_names(parcel) if parcel.label["format"] == 1 else None
    for done, table in enumerate(CARRIED[1:]):
        run.report(0.6 + 0.4 * done / len(CARRIED), "Storing shapes, labels and votes")
        rows = read_rows(parcel, table)
        if names and table in WITH_REFERENCES:
            rows = map(names.link, rows)
        store.add(table, rows)
    store.finish()
    project = Project.objects.get(pk=job.project_id)
    Revision.objects.filter(slide__project=project, shape__layer__isnull=False).update(in_layer=True)
    _move_in(staging, store.ids, run)
    missing = [slide for slide in project.slides.all() if not folders.has_pixels(slide)]
    for slide in missing:
        folders.stand_in_for(slide)

    with run.fenced(exclusive=True):
        check_name(job.arguments["name"])
        project.state = ProjectState.READY
        project.save()
        if job.created_by:
            project.memberships.create(user=job.created_by, role=Role.ADMIN)
        record(job.created_by, "imported project", project, credited=[account.pk for *_, account in people if account])
        if not missing:
            request_predictions(project, parent=None)
        summary = f"Imported {project} with {summed_up(parcel.label['rows'])}."
        absent = [slide.reference for slide in missing]
        notes = _notes(project, absent, [name for _, name, account in people if not account])
        job.result = {"summary": summary, "notes": notes, "id": project.pk, "name": project.name, "missing": absent}
        job.save(update_fields=["result"])


def _discard_abandoned_imports() -> None:
    """Their workers may have died before they could clear anything away."""
    ended = project_imports().filter(project__state=ProjectState.IMPORTING).exclude(state__in=ACTIVE)

    @contextmanager
    def while_ended(job: Job) -> Iterator[None]:
        with transaction.atomic():
            if not ended.filter(pk=job.pk).select_for_update(of=["self"], no_key=True):
                raise Stopped
            yield

    for job in ended:
        with suppress(Stopped):  # it is being tried again
            _discard(job, partial(while_ended, job))


def _discard(job: Job, guard: Guard) -> None:
    """Empty the project that the job was building. Each step is in a `guard`, so that no later attempt loses work."""
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as trash, guard():
        for name in FOLDERS.values():
            folder = settings.HOME / name / str(job.project_id)
            if folder.exists():
                shutil.move(folder, Path(trash, name))
    remove_rows(job, guard)
    with guard():
        User.objects.filter(pk__in=job.arguments.get("guests", ()), guest=True).delete()


def _move_in(staging: Path, ids: Ids, run: Run) -> None:
    for table in FOLDERS:
        for old, new in ids.new[table].items():
            with blaming(table):
                source = folders.staged(staging, table, old)
            row: Any = model_of(table)._base_manager.get(pk=new)
            if table == VERSION:
                write_card(source, row.card)  # with this installation's ids
            record_checksums(source)
            target = row.folder
            target.parent.mkdir(parents=True, exist_ok=True)
            with run.fenced():
                shutil.move(source, target)


def _notes(project: Project, missing: list[str], guests: list[str]) -> list[str]:
    notes = ["An archive lets nobody in. Add people under Members."]
    if missing:
        which = f"{counted(len(missing), 'slide')} ({listed(missing)})"
        notes.append(f"It came without the files of {which}. Import the same files to attach them.")
    if guests:
        notes.append(f"The work of {listed(guests, 10)} keeps their names, but belongs to no account here.")
    if open_studies := project.studies.filter(stage__in=UNDER_WAY):
        notes.append(f"The readers of {listed(map(str, open_studies))} need new links to go on.")
    return notes


def run_archived(run: Run, arguments: NoArguments) -> dict[str, Any]:
    raise CoverslipError("This came with an archive, and cannot be taken up here. Start a new one.")
