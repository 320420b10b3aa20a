"""An archive becomes a new project, whole or not at all."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import discard_uploads
from coverslip.parcels import Parcel, opening
from coverslip.projects.access import LOBBY
from coverslip.projects.creation import check_name
from coverslip.projects.models import Project, Role
from coverslip.wording import counted, listed
from coverslip_site.archive import folders
from coverslip_site.archive.contents import CARRIED, FOLDERS, FORMAT, PERSON, PROJECT, SLIDE, VERSION, model_of
from coverslip_site.archive.exporting import summed_up
from coverslip_site.archive.ids import Ids
from coverslip_site.archive.people import admit, read_people
from coverslip_site.archive.reading import ARCHIVED_JOB, blaming, check_tables, read_rows
from coverslip_site.archive.storing import Store
from studies.models import UNDER_WAY
from training.methods.stored import try_models
from training.predictions import request_predictions


def start_project_import(*, path: Path, by: User | None, name: str = "", people: str = "") -> Job:
    """`name` replaces the archive's. `people` says which of its people have accounts here, as THERE=HERE,..."""
    with opening(path, "project", FORMAT) as parcel:
        check_tables(parcel)
        (row,) = read_rows(parcel, PROJECT, thorough=True)
        check_name(name := (name or row.get("name", "")).strip())
        read_people(parcel, people)
    lobby, _ = Project.objects.get_or_create(name=LOBBY, defaults={"answers": [], "method": "unet"})
    arguments = {"path": str(path.absolute()), "name": name, "people": people}
    return submit(import_job, project=lobby, title=f"Import the project {name}", arguments=arguments, by=by)


def project_imports() -> QuerySet[Job]:
    return Job.objects.filter(kind=import_job.name)


@job_kind("import-project", Queue.SHORT)
def import_job(run: Run) -> dict[str, Any]:
    """The job waits in the lobby, and moves into the project with the transaction that makes it."""
    job = run.job
    if job.project.name == LOBBY:
        with (
            opening(Path(job.arguments["path"]), "project", FORMAT) as parcel,
            tempfile.TemporaryDirectory(dir=settings.HOME, prefix=".") as staging,
        ):
            check_tables(parcel)
            parcel.unpack(folders.is_wanted, Path(staging), lambda done: run.report(0.6 * done, "Unpacking"))
            _check(parcel, Path(staging), run)
            with run.fenced(exclusive=True):
                _store(parcel, Path(staging), run)
    discard_uploads([job.arguments["path"]])
    return job.result


def _check(parcel: Parcel, staging: Path, run: Run) -> None:
    models = []
    for done, table in enumerate(CARRIED):
        with blaming(table):
            for row in read_rows(parcel, table, thorough=True):
                run.report(0.6 + 0.2 * done / len(CARRIED), "Checking")
                if table == SLIDE and (folder := folders.staged(staging, table, row["id"])).exists():
                    folders.check_slide(row, folder)
                elif table == VERSION:
                    models.append(folders.staged(staging, table, row["id"]))
                    folders.prepare_model(row, models[-1])
    folders.check_maps(staging)
    try_models(models)


def _store(parcel: Parcel, staging: Path, run: Run) -> None:
    job, store = run.job, Store()
    check_name(job.arguments["name"])
    people = read_people(parcel, job.arguments["people"])
    store.ids.new[PERSON] = admit(people)
    store.add(PROJECT, (row | {"name": job.arguments["name"]} for row in read_rows(parcel, PROJECT)))
    for table in CARRIED[1:]:
        store.add(table, read_rows(parcel, table))
    store.finish()
    project = Project.objects.get(pk__in=store.ids.new[PROJECT].values())
    if job.created_by:
        project.memberships.create(user=job.created_by, role=Role.ADMIN)
    record(job.created_by, "imported project", project, credited=[account.pk for *_, account in people if account])
    _remove_folders(project)  # left by an import that died just here
    try:
        _move_in(staging, store.ids)
        missing = []
        for slide in project.slides.all():
            if not folders.has_pixels(slide):
                folders.stand_in_for(slide)
                missing.append(slide.name)
        if not missing:
            request_predictions(project, parent=None)
        summary = f"Imported {project} with {summed_up(parcel.label['rows'])}."
        notes = _notes(project, missing, [name for _, name, account in people if not account])
        job.result = {"summary": summary, "notes": notes, "id": project.pk, "name": project.name, "missing": missing}
        job.project = project
        with run.fenced():  # also a sign of life, as the heartbeat has had to wait for this transaction
            job.save(update_fields=["project", "result"])
    except BaseException:
        _remove_folders(project)
        raise


def _move_in(staging: Path, ids: Ids) -> None:
    for table in FOLDERS:
        for old, new in ids.new[table].items():
            with blaming(table):
                source = folders.staged(staging, table, old)
            if source.is_dir():
                target: Path = model_of(table)._base_manager.get(pk=new).folder  # type: ignore[attr-defined]
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(source, target)


def _remove_folders(project: Project) -> None:
    for name in FOLDERS.values():
        shutil.rmtree(settings.HOME / name / str(project.pk), ignore_errors=True)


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


@job_kind(ARCHIVED_JOB, Queue.SHORT)
def archived_job(run: Run) -> dict[str, Any]:
    raise CoverslipError("This came with an archive, and cannot be taken up here. Start a new one.")
