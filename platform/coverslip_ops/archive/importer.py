"""An archive becomes a new project, whole or not at all.

It is built in the state `importing`, which hides it, and one last transaction makes it ready.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads
from coverslip.jobs.interruptions import Stopped
from coverslip.jobs.kinds import NoArguments
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.lifecycle import check_name
from coverslip.projects.models import Project, ProjectState, Role
from coverslip.slides.models import Slide
from coverslip.slides.pseudonyms import give_missing_pseudonyms
from coverslip.storage.checksums import record_checksums
from coverslip.storage.safe_zip import DamagedZip, SafeZipReader, open_zip
from coverslip.wording import counted, listed
from coverslip_ops.archive import folders
from coverslip_ops.archive.cleanup import discard_abandoned_imports, discard_imported_data
from coverslip_ops.archive.contents import (
    CARRIED,
    FOLDERS,
    FORMAT,
    PERSON,
    PROJECT,
    SLIDE,
    VERSION,
    WITH_REFERENCES,
    table_model,
)
from coverslip_ops.archive.exporter import describe_counts
from coverslip_ops.archive.ids import IdMap
from coverslip_ops.archive.jobs import IMPORT_PROJECT, ProjectImportArguments
from coverslip_ops.archive.people import Person, create_guests, read_people
from coverslip_ops.archive.row_reader import check_tables, legacy_names, read_rows, report_as_damage, successor_cases
from coverslip_ops.archive.row_writer import RowWriter
from studies.design.models import UNDER_WAY
from training.methods.inference.card import write_card
from training.methods.inference.sandbox import check_models_in_sandbox
from training.predictions.scheduling import request_predictions


def start_project_import(*, path: Path, by: User | None, name: str = "", people: str = "") -> Job:
    """`name` replaces the archive's. `people` says which of its people have accounts here, as THERE=HERE,..."""
    with open_zip(path, "project", FORMAT) as archive:
        check_tables(archive)
        (project_row,) = read_rows(archive, PROJECT)
        name = (name or project_row.get("name", "")).strip()
        check_name(name)
        read_people(archive, people)
    arguments = ProjectImportArguments(path=str(path.absolute()), name=name, people=people)
    with transaction.atomic():
        project = Project.objects.create(name=name, state=ProjectState.IMPORTING, answers=[])
        return submit(IMPORT_PROJECT, project=project, title=f"Import the project {name}", arguments=arguments, by=by)


def run_import_project(run: Run, arguments: ProjectImportArguments) -> dict[str, Any]:
    job = run.job
    if job.project.state == ProjectState.IMPORTING:
        discard_abandoned_imports()
        discard_imported_data(job, run.fenced_cleanup)  # what an earlier attempt has left
        try:
            _import_archive(run, arguments)
        except BaseException as error:
            _discard_unless_published(run)
            if isinstance(error, DamagedZip):
                discard_uploads([arguments["path"]])  # another try cannot help, and no erasure would find it
            raise
    discard_uploads([arguments["path"]])
    return job.result


def _discard_unless_published(run: Run) -> None:
    """An error can come after the last transaction, when the project is complete and people may be using it."""
    if Project.objects.filter(pk=run.job.project_id, state=ProjectState.IMPORTING).exists():
        with suppress(Stopped):  # the rows are a later attempt's
            discard_imported_data(run.job, run.fenced_cleanup)


def _import_archive(run: Run, arguments: ProjectImportArguments) -> None:
    with (
        open_zip(Path(arguments["path"]), "project", FORMAT) as archive,
        tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch,
    ):
        staging = Path(scratch)
        check_tables(archive)
        archive.unpack(folders.should_unpack, staging, lambda done: run.report(0.5 * done, "Unpacking"))
        _check_files(archive, staging, run)
        _build_project(archive, staging, run, arguments)


def _check_files(archive: SafeZipReader, staging: Path, run: Run) -> None:
    with report_as_damage(SLIDE):
        for row in read_rows(archive, SLIDE):
            run.report(0.5, "Checking the slides and models")
            folder = folders.staged_folder(staging, SLIDE, row["id"])
            if folder.exists():
                folders.check_slide(row, folder)
    model_folders = []
    with report_as_damage(VERSION):
        for row in read_rows(archive, VERSION):
            folder = folders.staged_folder(staging, VERSION, row["id"])
            folders.prepare_model(row, folder)
            if not row["gate"].get("discarded"):  # nothing loads such a version
                model_folders.append(folder)
    folders.check_maps(staging)
    check_models_in_sandbox(model_folders)


def _build_project(archive: SafeZipReader, staging: Path, run: Run, arguments: ProjectImportArguments) -> None:
    job = run.job
    writer = RowWriter(run)
    people = read_people(archive, arguments["people"])
    with run.fenced():
        user_ids = create_guests(people)
        writer.ids.new_ids[PERSON] = user_ids
        arguments["guests"] = [user_ids[person.archive_id] for person in people if not person.account]
        job.arguments = arguments
        job.save(update_fields=["arguments"])
    (project_row,) = read_rows(archive, PROJECT)
    writer.fill_project(project_row | {"name": arguments["name"]})
    writer.ids.successor_cases = successor_cases(archive)
    _store_tables(archive, writer, run)

    project = Project.objects.get(pk=job.project_id)
    give_missing_pseudonyms(project.cases.all(), project.slides.all())
    Revision.objects.filter(slide__project=project, shape__layer__isnull=False).update(in_layer=True)
    _move_folders_into_home(staging, writer.ids, run)
    without_files = [slide for slide in project.slides.all() if not folders.has_pixels(slide)]
    for slide in without_files:
        folders.write_blank_thumbnail(slide)
    _publish(run, project, archive.label["rows"], people, without_files)


def _store_tables(archive: SafeZipReader, writer: RowWriter, run: Run) -> None:
    """Store every table after the project's own."""
    names = legacy_names(archive) if archive.label["format"] == 1 else None
    for done, table in enumerate(CARRIED[1:]):
        run.report(0.6 + 0.4 * done / len(CARRIED), "Storing shapes, labels and votes")
        rows = read_rows(archive, table)
        if names and table in WITH_REFERENCES:
            rows = map(names.link, rows)
        writer.add_table(table, rows)
    writer.set_deferred_keys()


def _move_folders_into_home(staging: Path, ids: IdMap, run: Run) -> None:
    for table in FOLDERS:
        for old_id, new_id in ids.new_ids[table].items():
            with report_as_damage(table):
                source = folders.staged_folder(staging, table, old_id)
            row: Any = table_model(table)._base_manager.get(pk=new_id)
            if table == VERSION:
                write_card(source, row.card)  # with this installation's ids
            record_checksums(source)
            target = row.folder
            target.parent.mkdir(parents=True, exist_ok=True)
            with run.fenced():
                shutil.move(source, target)


def _publish(
    run: Run, project: Project, row_counts: dict[str, int], people: list[Person], without_files: list[Slide]
) -> None:
    """Make the project visible and store the job's result, in one transaction."""
    job = run.job
    credited = [person.account.pk for person in people if person.account]
    guest_names = [person.name for person in people if not person.account]
    missing = [slide.reference for slide in without_files]
    with run.fenced(exclusive=True):
        check_name(project.name)
        project.state = ProjectState.READY
        project.save()
        if job.created_by:
            project.memberships.create(user=job.created_by, role=Role.ADMIN)
        record_event(job.created_by, "imported project", project, credited=credited)
        if not missing:
            request_predictions(project, parent=None)
        job.result = {
            "summary": f"Imported {project} with {describe_counts(row_counts)}.",
            "notes": _notes(project, missing, guest_names),
            "id": project.pk,
            "name": project.name,
            "missing": missing,
        }
        job.save(update_fields=["result"])


def _notes(project: Project, missing: list[str], guest_names: list[str]) -> list[str]:
    notes = ["An archive lets nobody in. Add people under Members."]
    if missing:
        slides = f"{counted(len(missing), 'slide')} ({listed(missing)})"
        notes.append(f"It came without the files of {slides}. Import the same files to attach them.")
    if guest_names:
        notes.append(f"The work of {listed(guest_names, 10)} keeps their names, but belongs to no account here.")
    open_studies = project.studies.filter(stage__in=UNDER_WAY)
    if open_studies:
        notes.append(f"The readers of {listed(map(str, open_studies))} need new links to go on.")
    return notes


def run_archived(run: Run, arguments: NoArguments) -> dict[str, Any]:
    """The handler of the jobs that came with an archive, which cannot be tried again."""
    raise CoverslipError("This came with an archive, and cannot be taken up here. Start a new one.")
