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
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.imaging.tile_pyramid import close_vanished
from coverslip.jobs.models import Job, Queue, State
from coverslip.jobs.queue import stale_before, submit, wake
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from coverslip_ops.erasure import traces, work
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.erasure.mentions import forget_import_titles, remove_mentions, remove_typed_names
from coverslip_ops.erasure.preview import preview_of
from coverslip_ops.erasure.rows import delete_rows
from coverslip_ops.erasure.target import Target
from studies.design.cases import require_outside_studies
from training.predictions.models import prediction_folder
from training.splits.locks import cases_in_training

MOST_ATTEMPTS = 100
PRIORITY = 100  # ahead of any export
PATIENCE_SECONDS = 15


@transaction.atomic
def erase(*, subject: Case | Slide, by: User | None) -> Job:
    project = subject.project
    lock(project)
    if not type(subject).objects.filter(pk=subject.pk).exists():
        raise CoverslipError("It has been erased already.")
    subject.refresh_from_db()
    target = Target.of(subject)
    preview = preview_of(project, target)
    record(by, f"erased {target.noun}", subject, outcome=preview.models)

    paths = work.stop_work(project, target) + work.withdraw_downloads(project)
    paths += [prediction_folder(project.pk, 0, slide, None).parent for slide in target.slides]
    work.forget_arrivals(project, target)
    forget_import_titles(project, target)
    delete_rows(project, target)
    matcher = target.name_matcher(project)
    remove_typed_names(project, matcher)
    paths += work.drop_uploads(project, target, matcher)
    to_do = {
        "target": asdict(target),
        "paths": _in_home(paths),
        "uploads": _in_home(work.drop_files_from_jobs(project, target, matcher)),
        "versions": remove_mentions(project, target),
        "writers": work.writers(project, target),
    }
    result = {
        "summary": f"Erased {target.noun} no. {target.number}: {preview.amount}.",
        "notes": [matcher.replace(note) for note in preview.notes],
        "versions": [asdict(each) for each in preview.versions],
        "studies": [asdict(replace(each, name=matcher.replace(each.name))) for each in preview.studies],
    }
    title, arguments = f"Erase {target.noun} no. {target.number}", {"to_do": to_do, "result": result}
    return submit(ERASE, project=project, title=title, arguments=arguments, by=by, priority=PRIORITY)


@transaction.atomic
def remove_slide(*, slide: Slide, by: User) -> None:
    """For a slide imported by mistake. It needs no preview, as nobody's work goes with it."""
    lock(slide.project)
    require_outside_studies(slide)
    if Case.objects.get(pk=slide.case_id).split_fixed:
        raise CoverslipError(f"A round has used the case of {slide.name}, so only an erasure removes the slide.")
    if slide.case_id in cases_in_training(slide.project):
        raise CoverslipError(f"A round is training on the case of {slide.name}. Cancel it first.")
    if slide.shapes.exists():
        raise CoverslipError(f"People have drawn on {slide.name}, so only an erasure removes it.")
    erase(subject=slide, by=by)


def _in_home(paths: Iterable[Path]) -> list[str]:
    """Relative, so that they also hold in an installation that has been restored elsewhere."""
    return [path.relative_to(settings.HOME).as_posix() for path in paths]


def run_erase(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    """Its arguments are the last place that has the names, so they go last."""
    job, result = run.job, run.job.arguments["result"]
    if to_do := job.arguments.get("to_do"):
        target = Target(**to_do["target"])
        _remove_files(run, target, to_do)
        if to_do["writers"]:
            _wait_for(to_do["writers"], run)
            with run.fenced(exclusive=True):
                to_do["versions"] += remove_mentions(job.project, target)
                to_do["paths"] += _in_home(work.withdraw_downloads(job.project))
                job.save(update_fields=["arguments"])
            _remove_files(run, target, to_do)
        with run.fenced():
            job.arguments = {"result": result}
            job.save(update_fields=["arguments"])
    close_vanished()
    traces.compact_database()
    return dict(result)


def _remove_files(run: Run, target: Target, to_do: dict[str, Any]) -> None:
    run.report(0.1, "Removing files")
    for digest in target.digests:
        traces.remove_slide_folder(run.job.project, digest)
    for path in to_do["paths"]:
        traces.remove(settings.HOME / path)
    matcher = target.name_matcher(run.job.project)
    for folder in to_do["uploads"]:
        traces.clean_uploads(settings.HOME / folder, matcher)
    for version in run.job.project.versions.filter(pk__in=to_do["versions"]).iterator(1):
        traces.clean_version(version)


def _wait_for(jobs: list[int], run: Run) -> None:
    """Not for long, as one of them may be paused in this very worker."""
    until = time.monotonic() + PATIENCE_SECONDS
    while Job.objects.filter(pk__in=jobs, state=State.RUNNING, heartbeat_at__gt=stale_before()).exists():
        if time.monotonic() > until:
            raise CoverslipError(
                "Its rows and files are gone, but work that began earlier is still running and may yet mention it. "
                "A worker checks again by itself until that has ended."
            )
        run.report(0.5, "Waiting for work that was using it to stop")
        time.sleep(0.3)


def resume_erasures() -> None:
    """Workers call this now and then. An erasure cannot be taken back, so none is left half done.

    One that keeps failing waits for a person, and `doctor` names it.
    """
    unfinished = Q(state=State.CANCELLED) | Q(state=State.FAILED, attempt__lt=MOST_ATTEMPTS)
    ended = Job.objects.filter(unfinished, kind=ERASE.name)
    if ended.exists():
        ended.update(state=State.QUEUED, cancel_requested=False, crashes=0, cause="", finished_at=None)
        wake(Queue.SHORT)
