"""Erasing a case or a slide: all rows in one transaction, then the files by a job that is tried until it is done."""

import time
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.imaging.tile_pyramid import close_deleted_slides
from coverslip.jobs.models import Job, JobState, Queue
from coverslip.jobs.queue import fresh_heartbeat, submit, wake
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.backup.leftovers import remove_leftover_copies
from coverslip_ops.erasure import affected_jobs, file_cleanup, incoming_files
from coverslip_ops.erasure.archive_imports import drop_archive_imports
from coverslip_ops.erasure.file_search import FileSearch
from coverslip_ops.erasure.jobs import ERASE, EraseArguments, FileCleanup
from coverslip_ops.erasure.mentions import forget_import_titles, remove_mentions, remove_typed_names
from coverslip_ops.erasure.preview import ErasurePreview, preview_erasure
from coverslip_ops.erasure.rows import delete_rows
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_ops.erasure.waiting_files import remove_matches, remove_waiting_files
from studies.design.cases import require_unused_by_studies
from training.predictions.models import prediction_folder
from training.splits.locks import cases_in_training

MAX_ATTEMPTS = 100
PRIORITY = 100  # ahead of any export
PATIENCE_SECONDS = 15


@transaction.atomic
def erase(*, subject: Case | Slide, by: User | None) -> Job:
    """Delete the rows of a case or slide for good, and queue the job that removes its files."""
    project = subject.project
    lock_project(project)
    if not type(subject).objects.filter(pk=subject.pk).exists():
        raise CoverslipError("It has been erased already.")
    subject.refresh_from_db()
    target = ErasureTarget.of(subject)
    preview = preview_erasure(project, target)
    record_event(by, f"erased {target.noun}", subject, outcome=preview.models)

    paths = affected_jobs.stop_affected_jobs(project, target)
    paths += affected_jobs.withdraw_downloads(project)
    paths += [prediction_folder(project.pk, 0, slide_id, None).parent for slide_id in target.slides]
    matcher = target.name_matcher(project)
    incoming_files.forget_arrivals(project, target, matcher)
    forget_import_titles(project, target)
    delete_rows(project, target)
    remove_typed_names(project, matcher)
    paths += incoming_files.drop_uploads(project, matcher)
    paths += incoming_files.drop_pending_imports(project, target, matcher)
    upload_folders = incoming_files.drop_files_from_jobs(project, target, matcher)
    changed_versions = remove_mentions(project, target)
    cleanup = FileCleanup(
        target=asdict(target),
        paths=_relative_to_home(paths),
        uploads=_relative_to_home(upload_folders),
        versions=changed_versions,
        writers=affected_jobs.running_writers(project, target),
    )
    arguments = EraseArguments(to_do=cleanup, result=_result(target, preview, matcher))
    title = f"Erase {target.noun} no. {target.number}"
    return submit(ERASE, project=project, title=title, arguments=arguments, by=by, priority=PRIORITY)


def _result(target: ErasureTarget, preview: ErasurePreview, matcher: NameMatcher) -> dict[str, Any]:
    """The job's result. The name of a study may hold the target's, which is taken out."""
    studies = [replace(study, name=matcher.replace(study.name)) for study in preview.studies]
    return {
        "summary": f"Erased {target.noun} no. {target.number}: {preview.amount}.",
        "notes": [matcher.replace(note) for note in preview.notes],
        "versions": list(map(asdict, preview.versions)),
        "studies": list(map(asdict, studies)),
    }


@transaction.atomic
def remove_slide(*, slide: Slide, by: User) -> None:
    """Erase a slide that was imported by mistake. It needs no preview, as nobody's work goes with it."""
    lock_project(slide.project)
    require_unused_by_studies(slide)
    if Case.objects.get(pk=slide.case_id).split_fixed:
        raise CoverslipError(f"A round has used the case of {slide.name}, so only an erasure removes the slide.")
    if slide.case_id in cases_in_training(slide.project):
        raise CoverslipError(f"A round is training on the case of {slide.name}. Cancel it first.")
    if slide.shapes.exists():
        raise CoverslipError(f"People have drawn on {slide.name}, so only an erasure removes it.")
    on_case_that_goes = Q(case=slide.case_id) if slide.case.slides.count() == 1 else Q()
    if slide.project.notes.filter(Q(slide=slide) | on_case_that_goes, deleted=False).exists():
        raise CoverslipError(f"People have written notes on {slide.name}, so only an erasure removes it.")
    erase(subject=slide, by=by)


def _relative_to_home(paths: Iterable[Path]) -> list[str]:
    """Such paths also hold in an installation that has been restored elsewhere."""
    return [path.relative_to(settings.HOME).as_posix() for path in paths]


def run_erase(run: Run, arguments: EraseArguments) -> dict[str, Any]:
    """Remove the files, and then the job's own arguments, which are the last place that has the target's names."""
    result = arguments["result"]
    cleanup = arguments.get("to_do")
    if cleanup:
        target = ErasureTarget(**cleanup["target"])
        _remove_files(run, target, cleanup)
        if cleanup["writers"]:
            _wait_for_jobs(cleanup["writers"], run)
            with run.fenced(exclusive=True):
                remove_typed_names(run.job.project, target.name_matcher(run.job.project))
                cleanup["versions"] += remove_mentions(run.job.project, target)
                cleanup["paths"] += _relative_to_home(affected_jobs.withdraw_downloads(run.job.project))
                _save_arguments(run.job, arguments)
            _remove_files(run, target, cleanup)
        with run.fenced(exclusive=True):  # another erasure may be rewriting this row
            _save_arguments(run.job, EraseArguments(result=result))
    close_deleted_slides()
    file_cleanup.compact_database()
    return dict(result)


def _save_arguments(job: Job, arguments: EraseArguments) -> None:
    job.arguments = arguments
    job.save(update_fields=["arguments"])


def _remove_files(run: Run, target: ErasureTarget, cleanup: FileCleanup) -> None:
    project = run.job.project
    run.report(0.1, "Removing files")
    for digest in target.digests:
        file_cleanup.remove_slide_folder(project, digest)
    remove_leftover_copies(target.digests)
    for path in cleanup["paths"]:
        file_cleanup.remove(settings.HOME / path)
    matcher = target.name_matcher(project)
    search = FileSearch(matcher, target.digests, target.sizes)
    for folder in cleanup["uploads"]:
        remove_matches(settings.HOME / folder, search)
    remove_waiting_files(project, search)
    drop_archive_imports(target, matcher)
    for version in project.versions.iterator(1):
        if version.pk in cleanup["versions"]:
            file_cleanup.clean_version(version)
        else:
            file_cleanup.remove_legacy_names(version)


def _wait_for_jobs(job_ids: list[int], run: Run) -> None:
    """Wait briefly for the jobs to stop. One of them may be paused in this very worker, and so never would."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while Job.objects.filter(fresh_heartbeat(), pk__in=job_ids, state=JobState.RUNNING).exists():
        if time.monotonic() > deadline:
            raise CoverslipError(
                "Its rows and files are gone, but work that began earlier is still running and may yet mention it. "
                "A worker checks again by itself until that has ended."
            )
        run.report(0.5, "Waiting for work that was using it to stop")
        time.sleep(0.3)


def resume_erasures() -> None:
    """Queue cancelled and failed erasures again, so that none is left half done. Workers call this now and then.

    One that keeps failing waits for a person, and `doctor` names it.
    """
    unfinished = Q(state=JobState.CANCELLED) | Q(state=JobState.FAILED, attempt__lt=MAX_ATTEMPTS)
    ended = Job.objects.filter(unfinished, kind=ERASE.name)
    if ended.exists():
        ended.update(state=JobState.QUEUED, cancel_requested=False, crashes=0, cause="", finished_at=None)
        wake(Queue.SHORT)
