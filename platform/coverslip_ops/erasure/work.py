"""Work that uses what is erased, or would bring it back: jobs, uploads and watched folders."""

from pathlib import Path, PurePath
from typing import Any

from django.conf import settings
from django.db.models import Q

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import NoArguments, job_kinds
from coverslip.jobs.models import ACTIVE, Job, State
from coverslip.jobs.queue import settle_waiting_parents, stop_jobs
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Arrival
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.erasure.jobs import ERASE, STOPPED_BY_ERASURE
from coverslip_ops.erasure.mentions import ERASED_FILES
from coverslip_ops.erasure.target import Target
from coverslip_ops.ingest.watched_folders import ERASED
from training.evaluation.models import CrossValidation
from training.import_export.jobs import IMPORT_MODEL
from training.import_export.validation import leaves
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.models import Round
from training.versions.jobs import CALIBRATE

SPOILT = "A case that it was learning from has been erased. Start a new one."


def run_stopped_by_erasure(run: Run, arguments: NoArguments) -> dict[str, Any]:
    """A training must not resume from a checkpoint that has learnt from more than its snapshot says."""
    raise CoverslipError(SPOILT)


def trainings_on(project: Project, target: Target, *, active: bool = False) -> list[Round | CrossValidation]:
    """Those whose jobs are not done, or only the `active` ones."""
    unfinished = Q(job__state__in=ACTIVE) if active else ~Q(job__state=State.DONE)
    trainings: list[Round | CrossValidation] = [
        *project.rounds.filter(unfinished),
        *project.cross_validations.filter(unfinished, done=False),
    ]
    return [
        each
        for each in trainings
        if any(entry.id in target.slides for entry in each.snapshot.slides)
        or (isinstance(each, Round) and each.earlier and target.use_by(each.earlier.card))
    ]


def stop_work(project: Project, target: Target) -> list[Path]:
    """Returns the folders of what it has stopped, which hold checkpoints and half-written exports."""
    folders = []
    for each in trainings_on(project, target):
        jobs = Job.objects.filter(Q(pk=each.job_id) | Q(parent=each.job_id, share__isnull=False))
        stop_jobs(jobs)
        if not hasattr(each, "version"):
            jobs.update(kind=STOPPED_BY_ERASURE.name, queue=STOPPED_BY_ERASURE.queue, cause=SPOILT)
            model = settings.HOME / "models" / str(project.pk) / str(each.number)
            folders.append(model if isinstance(each, Round) else each.job.folder)
    stop_jobs(project.jobs.filter(kind=PREDICT_SLIDE.name, state__in=ACTIVE, arguments__slide__in=target.slides))
    holds_names = Q(kind__startswith="export-") | Q(kind__in=[IMPORT_MODEL.name, CALIBRATE.name])
    stop_jobs(project.jobs.filter(holds_names, state=State.RUNNING))
    settle_waiting_parents()
    return folders


def writers(project: Project, target: Target) -> list[int]:
    """The running jobs that may still write its name or its pixels somewhere."""
    running = project.jobs.filter(state=State.RUNNING).exclude(kind=ERASE.name)
    return [each.pk for each in running if each.kind != PREDICT_SLIDE.name or each.arguments["slide"] in target.slides]


def withdraw_downloads(project: Project) -> list[Path]:
    """Returns the folders of all exports and reports, finished or not."""
    offered = Q(result__has_key="download") | Q(kind__startswith="export-") & ~Q(state=State.QUEUED)
    jobs = list(project.jobs.filter(offered))
    for job in (job for job in jobs if job.result.pop("download", None)):
        job.result["notes"] = [*job.result.get("notes", ()), "Its file was deleted when a case was erased."]
        job.save(update_fields=["result"])
    return [job.folder for job in jobs if job.active or job.folder.exists()]


def drop_files_from_jobs(project: Project, target: Target, matcher: NameMatcher) -> list[Path]:
    """Jobs that have yet to read its files are stopped, and go on without them if they are tried again.

    Returns the folders of the uploads that no job is about to read.
    """
    folders: set[Path] = set()
    kinds = {name: kind for name, kind in job_kinds().items() if kind.file_arguments}
    for job in project.jobs.filter(kind__in=kinds).only("project", "kind", "state", "arguments").iterator():
        arguments = dict(job.arguments)
        for name in arguments.keys() & kinds[job.kind].file_arguments:
            arguments[name] = _argument_without(arguments[name], target, matcher)
        changed = arguments != job.arguments
        if changed:
            Job.objects.filter(pk=job.pk).update(arguments=arguments)
            stop_jobs(Job.objects.filter(pk=job.pk))
        if changed or not job.active:
            folders |= _uploaded(job.arguments)
    return sorted(folder for folder in folders if folder.is_dir())


def _argument_without(value: Any, target: Target, matcher: NameMatcher) -> Any:
    """It is a path, a list of paths, or a list of a table's rows."""
    if isinstance(value, list):
        return [item for item in value if not _is_its_input(item, target, matcher)]
    return matcher.replace(value) if isinstance(value, str) else value


def _is_its_input(item: Any, target: Target, matcher: NameMatcher) -> bool:
    if isinstance(item, str):
        return matcher.occurs_in(item)
    row = item[-1] if isinstance(item, list) else item  # a table of labels has the number of each line before it
    return target.is_case(row["case"]) or matcher.occurs_in(row["file"])


def drop_uploads(project: Project, target: Target, matcher: NameMatcher) -> list[Path]:
    """Unfinished uploads of its files, and annotations for it that are not saved yet. Returns their paths."""
    paths = []
    for upload in project.uploads.all():
        if matcher.occurs_in(upload.name):
            paths += [upload.path, upload.path.with_suffix(".lock")]
            upload.delete()
    for batch in project.annotation_imports.filter(state=ImportState.PENDING):
        shown = {view["slide_id"] for view in (batch.preview or {}).get("views", ())}
        if shown & set(target.slides) or any(map(matcher.occurs_in, [batch.slide_name, *batch.paths])):
            paths += _uploaded(batch.paths)
            stop_jobs(Job.objects.filter(pk=batch.job_id or 0))
            AnnotationImport.objects.filter(pk=batch.pk).update(
                paths=[], slide_name="", preview=None, title=ERASED_FILES
            )
    return paths


def _uploaded(document: Any) -> set[Path]:
    paths = (Path(each) for each in leaves(document) if isinstance(each, str))
    return {path.parent for path in paths if path.parent.parent == settings.HOME / "uploads"}


def arrivals_of(project: Project, target: Target) -> list[Arrival]:
    names, taken = set(map(name_key, target.slide_names)), Arrival.objects.filter(folder__project=project, taken=True)
    return [each for each in taken.iterator() if name_key(PurePath(each.name).name) in names]


def forget_arrivals(project: Project, target: Target) -> None:
    """Only the stamp stays, by which a watched folder knows not to import the file again."""
    for arrival in arrivals_of(project, target):
        known = {"stamp": arrival.stamp, "since": arrival.since, "taken": True}
        Arrival.objects.get_or_create(folder=arrival.folder, name=ERASED + arrival.stamp, defaults=known)
        arrival.delete()
