"""Making an archive."""

import json
import tempfile
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone
from django.utils.text import slugify

from annotations.blind.models import AssignmentStage
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import ACTIVE, Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip.storage.disk_space import require_disk_space
from coverslip.storage.safe_zip import write_zip
from coverslip.wording import counted, listed
from coverslip_ops.archive import contents
from coverslip_ops.archive.contents import CARRIED, FOLDERS, PERSON, SLIDE, columns_of, rows_of, table_file, target_of
from coverslip_ops.archive.folders import files_of, has_pixels
from coverslip_ops.archive.jobs import EXPORT_PROJECT, ProjectExportArguments
from coverslip_ops.archive.people import describe_people
from studies.design.models import UNDER_WAY
from training.versions.integrity import require_intact


def start_project_export(*, project: Project, by: User | None, slides: bool = False, out: Path | None = None) -> Job:
    _refuse_if_blind(project, by)
    record(by, "archived project", project, slides=slides)
    arguments = ProjectExportArguments(slides=slides, out=str(out.absolute()) if out else None)
    return submit(EXPORT_PROJECT, project=project, title="Archive the project", arguments=arguments, by=by)


def _refuse_if_blind(project: Project, by: User | None) -> None:
    """Whoever runs a command can read the database anyway, and so can move a project in the middle of a study."""
    if by and (blind := _blind_work(project)):
        raise CoverslipError(
            f"An archive holds every vote and blind outline, and those stay hidden until {listed(blind)} "
            f"{'are' if blind[1:] else 'is'} closed. Until then, only `coverslip export-project` makes one."
        )


def _blind_work(project: Project) -> list[str]:
    studies, assignments = (
        project.studies.filter(stage__in=UNDER_WAY),
        project.assignments.filter(stage=AssignmentStage.OPEN),
    )
    return [str(each) for each in (*studies, *assignments)]


def run_export_project(run: Run, arguments: ProjectExportArguments) -> dict[str, Any]:
    project, out, with_slides = run.job.project, arguments["out"], arguments["slides"]
    _refuse_if_blind(project, run.job.created_by)
    if busy := project.assignments.filter(job__state__in=ACTIVE).first():
        raise CoverslipError(f"The outlines of {busy} are being compared or adopted. Try again when that is done.")
    name = f"{slugify(project.name) or 'project'}-{timezone.localdate()}.project.zip"
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        run.report(0, "Reading the project")
        counts, people, owners = _dump(project, Path(scratch))
        for version in owners[contents.VERSION]:
            require_intact(version)
        missing = [each.name for each in owners[SLIDE] if not has_pixels(each)]
        owners[SLIDE] = [each for each in owners[SLIDE] if with_slides and has_pixels(each)]
        files = [(table_file(table), Path(scratch) / table) for table in counts]
        files += [file for table, rows in owners.items() for row in rows for file in files_of(table, row)]
        require_disk_space(
            0 if out else sum(path.stat().st_size for inner, path in files if inner.startswith("slides/"))
        )
        rows = {contents.name_in_archive(table): count for table, count in counts.items()}
        with write_zip(Path(out or run.job.folder / name), "project", contents.FORMAT, rows=rows) as packer:
            packer.add_json(contents.PEOPLE_FILE, describe_people(people))
            for done, (inner, path) in enumerate(files):
                run.report(done / len(files), "Packing")
                with suppress(*[FileNotFoundError] * inner.startswith("predictions/")):  # an old overlay, pruned since
                    packer.add_file(inner, path)
    notes = (
        [f"The files of {listed(missing)} are missing here, and so in the archive."] if with_slides and missing else []
    )
    if blind := _blind_work(project):
        notes.append(
            f"It holds the blind answers of {listed(blind)}, still open: keep it from everybody in the project."
        )
    summary = f"Archived {summed_up(counts)}, {'with' if with_slides else 'without'} the slides' files."
    return {"summary": summary, "notes": notes, "rows": rows} | ({} if out else {"download": name})


def summed_up(counts: dict[str, int]) -> str:
    nouns = {SLIDE: "slide", contents.SHAPE: "shape", contents.LABEL: "label", "studies.vote": "vote"}
    return ", ".join(
        counted(counts.get(table, 0), noun) for table, noun in (nouns | {contents.VERSION: "model"}).items()
    )


@transaction.atomic
def _dump(project: Project, folder: Path) -> tuple[dict[str, int], set[int], dict[str, list[Any]]]:
    """All tables as of one moment. Returns their lengths, the people in them, and the rows that have folders."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    counts, people = dict.fromkeys(CARRIED, 0), set[int]()
    for table in CARRIED:
        columns = columns_of(table)
        persons = [name for name, field in columns.items() if target_of(field) == PERSON]
        with (folder / table).open("w", encoding="ascii") as file:
            for row in rows_of(table, project).values(*columns).iterator():
                file.write(json.dumps(row, default=_as_json, separators=(",", ":"), allow_nan=False) + "\n")
                people.update(row[name] for name in persons)
                counts[table] += 1
    return counts, people, {table: list(rows_of(table, project)) for table in FOLDERS}


def _as_json(value: object) -> Any:
    if is_dataclass(value):
        return to_json(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)
