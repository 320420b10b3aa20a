"""An uploaded analysis. It is one job from the upload to the report, which runs again whenever its form is sent."""

import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, fields
from functools import partial
from typing import Any, cast

from django.core.files.uploadedfile import TemporaryUploadedFile
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.utils.safestring import SafeString, mark_safe

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads, saved_uploads
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import resubmit, submit
from coverslip.projects.access import fetch, lock_project, visible
from coverslip.projects.models import Project
from coverslip.references import references_in_json
from coverslip.slides.models import FileNote
from studies.reports.analysis_options import AnalysisOptions
from studies.reports.jobs import ANALYSE_VOTE_TABLE, VoteTableArguments

REPORT_FILE = "report.html"
Files = Mapping[str, TemporaryUploadedFile]


def uploaded_analyses(user: User, project: Project) -> QuerySet[Job]:
    return visible(user, Job, admin=True).filter(project=project, kind=ANALYSE_VOTE_TABLE.name)


def fetch_analysis(user: User, pk: int) -> Job:
    job = fetch(user, Job, pk, admin=True)
    if job.kind != ANALYSE_VOTE_TABLE.name:
        raise Http404
    return job


def has_form(job: Job) -> bool:
    """Whether it waits for confirmation, has failed or was cancelled. A finished one has lost its files."""
    is_finished = job.state == JobState.DONE and "contents" not in job.result
    return not job.active and not is_finished and "votes" in job.arguments


def options_of(job: Job) -> AnalysisOptions:
    names = {field.name for field in fields(AnalysisOptions)}
    return AnalysisOptions(**{name: value for name, value in job.arguments.items() if name in names})


def file_notes_of(job: Job) -> QuerySet[FileNote]:
    """The rows that hold the text of its result and of its cause of failure. Any erasure deletes them."""
    ids = [reference.id for reference in references_in_json([job.result, job.cause]) if reference.subject == "file"]
    return FileNote.objects.filter(project=job.project_id, pk__in=ids)


def report_html(job: Job) -> SafeString | None:
    """The body of the report that the job offers for download, so that the page and the file cannot differ."""
    path = job.folder / job.result.get("download", "")
    if not path.is_file():
        return None
    with zipfile.ZipFile(path) as archive:
        document = archive.read(REPORT_FILE).decode()
    body = document.partition("<main>")[2].rpartition("</main>")[0]
    return mark_safe(body)


@contextmanager
def _saved_tables(files: Files) -> Iterator[dict[str, str]]:
    """Each in a folder of its own, since one file may be both truth and scores, and each can be replaced alone."""
    with ExitStack() as stack:
        paths = {}
        for name, file in files.items():
            [paths[name]] = stack.enter_context(saved_uploads([file]))
        yield paths


def _arguments(choices: dict[str, Any], confirm: bool) -> VoteTableArguments:
    options = AnalysisOptions(**choices)
    options.layout()  # a list that cannot be read is refused while her form is still open
    return cast(VoteTableArguments, {**asdict(options), "confirm": confirm})


def start_analysis(*, project: Project, files: Files, choices: dict[str, Any], confirm: bool, by: User) -> Job:
    """With `confirm`, the job only reads the table and says what it holds."""
    with _saved_tables(files) as paths, transaction.atomic():
        arguments = _arguments(choices | paths, confirm)
        job = submit(
            ANALYSE_VOTE_TABLE, project=project, title="Statistics of a table of votes", arguments=arguments, by=by
        )
        record_event(by, "analysed a vote table", project, job=job.pk)
    return job


def revise_analysis(
    *, job: Job, files: Files, left_out: list[str], choices: dict[str, Any], confirm: bool, by: User
) -> None:
    """Run it again with these choices. It keeps the tables that are neither replaced nor `left_out`."""
    with _saved_tables(files) as new_paths, transaction.atomic():
        lock_project(job.project)
        job.refresh_from_db()
        if not has_form(job):
            raise CoverslipError("This analysis has gone ahead in the meantime. Reload the page.")
        old_paths = options_of(job).paths()
        kept = {name: path for name, path in old_paths.items() if name not in (*new_paths, *left_out)}
        for path in kept.values():
            if not path.is_file():
                raise CoverslipError(f"{path.name} is no longer on the server. Choose the file again.")
        paths = {name: str(path) for name, path in kept.items()} | new_paths
        arguments = _arguments(choices | paths, confirm or "votes" in new_paths)
        file_notes_of(job).delete()
        resubmit(job, arguments)
        record_event(by, "analysed a vote table", job.project, job=job.pk)
        folders_in_use = {path.parent for path in kept.values()}
        unused = [str(path) for path in old_paths.values() if path.parent not in folders_in_use]
        transaction.on_commit(partial(discard_uploads, unused))


@transaction.atomic
def delete_analysis(*, job: Job, by: User | None) -> None:
    """Delete it with its tables and its report."""
    lock_project(job.project)
    if not Job.objects.filter(pk=job.pk).exists():
        return
    job.refresh_from_db()
    if job.active:
        raise CoverslipError("This analysis is still running. Cancel it first.")
    paths = options_of(job).paths().values() if "votes" in job.arguments else ()
    record_event(by, "deleted a vote table's analysis", job.project, job=job.pk)
    transaction.on_commit(partial(discard_uploads, list(map(str, paths))))
    transaction.on_commit(partial(shutil.rmtree, job.folder, ignore_errors=True))
    file_notes_of(job).delete()
    job.delete()
