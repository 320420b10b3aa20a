"""Stopping the jobs that use what is erased, and withdrawing the downloads that may hold it."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Q

from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import NoArguments, job_kinds
from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.jobs.queue import settle_waiting_parents, stop_jobs
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip_ops.erasure.jobs import ERASE, STOPPED_BY_ERASURE
from coverslip_ops.erasure.target import ErasureTarget
from training.assist.jobs import INDEX_PLACES
from training.evaluation.models import CrossValidation
from training.import_export.jobs import IMPORT_MODEL
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.models import Round
from training.versions.jobs import CALIBRATE

STOPPED_CAUSE = "A case that it was learning from has been erased. Start a new one."
Training = Round | CrossValidation


def run_stopped_by_erasure(run: Run, arguments: NoArguments) -> dict[str, Any]:
    """A training must not resume from a checkpoint that has learnt from more than its snapshot says."""
    raise CoverslipError(STOPPED_CAUSE)


def unfinished_trainings(project: Project, target: ErasureTarget, *, active: bool = False) -> list[Training]:
    """The rounds and cross-validations that use the target and are not done, or only the `active` ones."""
    unfinished = Q(job__state__in=ACTIVE_STATES) if active else ~Q(job__state=JobState.DONE)
    trainings: list[Training] = [
        *project.rounds.filter(unfinished),
        *project.cross_validations.filter(unfinished, done=False),
    ]
    return [training for training in trainings if _uses_target(training, target)]


def _uses_target(training: Training, target: ErasureTarget) -> bool:
    if any(entry.id in target.slides for entry in training.snapshot.slides):
        return True
    if isinstance(training, Round) and training.earlier:
        return bool(target.use_by(training.earlier.card))
    return False


def stop_affected_jobs(project: Project, target: ErasureTarget) -> list[Path]:
    """Stop trainings, evaluations, predictions and exports. Returns the folders of their checkpoints and pictures."""
    folders = []
    for training in unfinished_trainings(project, target):
        jobs = Job.objects.filter(Q(pk=training.job_id) | Q(parent=training.job_id, share__isnull=False))
        stop_jobs(jobs)
        if not hasattr(training, "version"):
            jobs.update(kind=STOPPED_BY_ERASURE.name, queue=STOPPED_BY_ERASURE.queue, cause=STOPPED_CAUSE)
            folders.append(_checkpoint_folder(training))
    stop_jobs(project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE_STATES, arguments__slide__in=target.slides))
    for stored in project.evaluations.filter(done=False).select_related("job"):
        if any(entry.id in target.slides for entry in stored.snapshot.slides):
            stop_jobs(Job.objects.filter(pk=stored.job_id))
            folders.append(stored.job.folder)
    may_hold_target = Q(kind__startswith="export-") | Q(kind__in=[IMPORT_MODEL.name, CALIBRATE.name])
    stop_jobs(project.jobs.filter(may_hold_target, state=JobState.RUNNING))
    settle_waiting_parents()
    return folders


def _checkpoint_folder(training: Training) -> Path:
    if isinstance(training, Round):
        return settings.HOME / "models" / str(training.project_id) / str(training.number)
    return training.job.folder


def running_writers(project: Project, target: ErasureTarget) -> list[int]:
    """The ids of the running jobs that may still write the target's name or pixels somewhere."""
    job_ids = []
    # Indexing takes hours, and makes sure before each write that its slide is still there.
    for job in project.jobs.filter(state=JobState.RUNNING).exclude(kind__in=[ERASE.name, INDEX_PLACES.name]):
        predicts_other_slide = job.kind == PREDICT_SLIDE.name and job.arguments["slide"] not in target.slides
        if not predicts_other_slide:
            job_ids.append(job.pk)
    return job_ids


def withdraw_downloads(project: Project) -> list[Path]:
    """Stop offering the project's exports and reports. Returns their folders, also those of unfinished ones."""
    started_export = Q(kind__startswith="export-") & ~Q(state=JobState.QUEUED)
    file_kinds = [name for name, kind in job_kinds().items() if kind.names_files]
    broken_off = Q(kind__in=file_kinds, state__in=[JobState.FAILED, JobState.CANCELLED])
    folders = []
    for job in project.jobs.filter(Q(result__has_key="download") | started_export | broken_off):
        download = job.result.pop("download", None)
        if download:
            job.result["notes"] = [*job.result.get("notes", ()), "Its file was deleted when a case was erased."]
            job.save(update_fields=["result"])
        if job.active or job.folder.exists():
            folders.append(job.folder)
    return folders
