"""Writing a project's rows and files into an archive."""

import json
import tempfile
from dataclasses import dataclass, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.text import slugify

from annotations.blind.models import AssignmentStage
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.safe_zip import SafeZipWriter, write_zip
from coverslip.wording import counted, listed
from coverslip_ops.archive import contents
from coverslip_ops.archive.contents import (
    CARRIED,
    FOLDERS,
    PERSON,
    SLIDE,
    carried_columns,
    project_rows,
    related_table,
    table_file,
)
from coverslip_ops.archive.folders import archived_files, has_pixels
from coverslip_ops.archive.jobs import EXPORT_PROJECT, ProjectExportArguments
from coverslip_ops.archive.people import describe_people
from studies.design.models import UNDER_WAY
from training.versions.integrity import require_intact

SUMMARY_NOUNS = {
    SLIDE: "slide",
    contents.SHAPE: "shape",
    contents.LABEL: "label",
    "studies.vote": "vote",
    contents.VERSION: "model",
}


@dataclass(frozen=True)
class TableDumps:
    """What the project's tables held at one moment. Each table is in a file of its name in `folder`."""

    folder: Path
    row_counts: dict[str, int]
    user_ids: set[int]
    folder_owners: dict[str, list[Any]]
    """The slides, model versions and predictions, by table."""


def start_project_export(*, project: Project, by: User | None, slides: bool = False, out: Path | None = None) -> Job:
    _refuse_if_blind(project, by)
    record_event(by, "archived project", project, slides=slides)
    arguments = ProjectExportArguments(slides=slides, out=str(out.absolute()) if out else None)
    return submit(EXPORT_PROJECT, project=project, title="Archive the project", arguments=arguments, by=by)


def _refuse_if_blind(project: Project, by: User | None) -> None:
    """Whoever runs a command can read the database anyway, and so can move a project in the middle of a study."""
    if not by:
        return
    blind_work = _open_blind_work(project)
    if blind_work:
        verb = "are" if len(blind_work) > 1 else "is"
        raise CoverslipError(
            f"An archive holds every vote and blind outline, and those stay hidden until {listed(blind_work)} "
            f"{verb} closed. Until then, only `coverslip export-project` makes one."
        )


def _open_blind_work(project: Project) -> list[str]:
    """The names of the studies and blind assignments that are still open."""
    studies = project.studies.filter(stage__in=UNDER_WAY)
    assignments = project.assignments.filter(stage=AssignmentStage.OPEN)
    return [*map(str, studies), *map(str, assignments)]


def run_export_project(run: Run, arguments: ProjectExportArguments) -> dict[str, Any]:
    project = run.job.project
    out = arguments["out"]
    with_slides = arguments["slides"]
    _refuse_if_blind(project, run.job.created_by)
    _refuse_if_busy(project)
    file_name = f"{slugify(project.name) or 'project'}-{timezone.localdate()}.project.zip"
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        run.report(0, "Reading the project")
        dumps = _dump_tables(project, Path(scratch))
        for version in dumps.folder_owners[contents.VERSION]:
            if not version.discarded:
                require_intact(version)
        missing = [slide.name for slide in dumps.folder_owners[SLIDE] if with_slides and not has_pixels(slide)]
        files = _files_to_add(dumps, with_slides=with_slides)
        require_disk_space(0 if out else _slide_bytes(files))
        row_counts = {contents.name_in_archive(table): count for table, count in dumps.row_counts.items()}
        path = Path(out) if out else run.job.folder / file_name
        with write_zip(path, "project", contents.FORMAT, rows=row_counts) as archive:
            archive.add_json(contents.PEOPLE_FILE, describe_people(dumps.user_ids))
            _add_files(archive, files, run)
    with_or_without = "with" if with_slides else "without"
    result = {
        "summary": f"Archived {describe_counts(dumps.row_counts)}, {with_or_without} the slides' files.",
        "notes": _notes(project, missing),
        "rows": row_counts,
    }
    if not out:
        result["download"] = file_name
    return result


def _refuse_if_busy(project: Project) -> None:
    busy = project.assignments.filter(job__state__in=ACTIVE_STATES).first()
    if busy:
        raise CoverslipError(f"The outlines of {busy} are being compared or adopted. Try again when that is done.")


def _files_to_add(dumps: TableDumps, *, with_slides: bool) -> dict[str, Path]:
    """Each file by its name in the archive."""
    files = {table_file(table): dumps.folder / table for table in dumps.row_counts}
    for table, rows in dumps.folder_owners.items():
        for row in rows:
            if table != SLIDE or (with_slides and has_pixels(row)):
                files.update(archived_files(table, row))
    return files


def _slide_bytes(files: dict[str, Path]) -> int:
    return sum(path.stat().st_size for name, path in files.items() if name.startswith("slides/"))


def _add_files(archive: SafeZipWriter, files: dict[str, Path], run: Run) -> None:
    for done, (name, path) in enumerate(files.items()):
        run.report(done / len(files), "Packing")
        try:
            archive.add_file(name, path)
        except FileNotFoundError:
            if not name.startswith("predictions/"):  # an old overlay may have been pruned since
                raise


def _notes(project: Project, missing: list[str]) -> list[str]:
    notes = []
    if missing:
        notes.append(f"The files of {listed(missing)} are missing here, and so in the archive.")
    blind_work = _open_blind_work(project)
    if blind_work:
        notes.append(
            f"It holds the blind answers of {listed(blind_work)}, still open: keep it from everybody in the project."
        )
    return notes


def describe_counts(row_counts: dict[str, int]) -> str:
    """As in "3 slides, 20 shapes, 0 labels, 0 votes, 1 model"."""
    return ", ".join(counted(row_counts.get(table, 0), noun) for table, noun in SUMMARY_NOUNS.items())


@transaction.atomic
def _dump_tables(project: Project, folder: Path) -> TableDumps:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    row_counts = dict.fromkeys(CARRIED, 0)
    user_ids: set[int] = set()
    for table in CARRIED:
        columns = carried_columns(table)
        user_columns = [name for name, field in columns.items() if related_table(field) == PERSON]
        with (folder / table).open("w", encoding="ascii") as file:
            for row in project_rows(table, project).values(*columns).iterator():
                file.write(json.dumps(row, default=_as_json, separators=(",", ":"), allow_nan=False) + "\n")
                row_counts[table] += 1
                for name in user_columns:
                    user_ids.add(row[name])
    folder_owners = {table: list(project_rows(table, project)) for table in FOLDERS}
    return TableDumps(folder, row_counts, user_ids, folder_owners)


def _as_json(value: object) -> Any:
    if is_dataclass(value):
        return to_json(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)
