"""Files on their way into a project that would bring an erased slide back: job inputs, uploads and watched folders."""

from pathlib import Path, PurePath
from typing import Any

from django.conf import settings

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.jobs.kinds import job_kinds
from coverslip.jobs.models import Job
from coverslip.jobs.queue import stop_jobs
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Arrival
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.erasure.mentions import ERASED_FILES
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_ops.ingest.watched_folders import ERASED
from training.import_export.validation import json_leaves


def drop_files_from_jobs(project: Project, target: ErasureTarget, matcher: NameMatcher) -> list[Path]:
    """Stop the jobs that have yet to read the target's files, and take those out of their arguments.

    Returns the upload folders that no job is about to read.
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
        if changed and arguments.get("only") == []:  # its open question was about the target's files alone
            Job.objects.filter(pk=job.pk).update(result=job.result | {"answered": True})
        if changed or not job.active:
            folders |= _upload_folders(job.arguments)
    return sorted(filter(Path.is_dir, folders))


def _argument_without(value: Any, target: ErasureTarget, matcher: NameMatcher) -> Any:
    """The value is a path, a list of paths, or a list of a table's rows."""
    if isinstance(value, list):
        return [item for item in value if not _names_target(item, target, matcher)]
    if isinstance(value, str):
        return matcher.replace(value)
    return value


def _names_target(item: Any, target: ErasureTarget, matcher: NameMatcher) -> bool:
    if isinstance(item, str):
        return matcher.occurs_in(item)
    row = item[-1] if isinstance(item, list) else item  # a table of labels has the number of each line before it
    return target.is_case(row["case"]) or matcher.occurs_in(row["file"])


def drop_uploads(project: Project, matcher: NameMatcher) -> list[Path]:
    """Delete the unfinished uploads of the target's files. Returns the paths to remove."""
    paths = []
    for upload in project.uploads.all():
        if matcher.occurs_in(upload.name):
            paths += [upload.path, upload.path.with_suffix(".lock")]
            upload.delete()
    return paths


def drop_pending_imports(project: Project, target: ErasureTarget, matcher: NameMatcher) -> list[Path]:
    """Empty the unsaved annotation imports that are about the target. Returns the folders to remove."""
    folders: list[Path] = []
    for batch in project.annotation_imports.filter(state=ImportState.PENDING):
        if _is_about_target(batch, target, matcher):
            folders += _upload_folders(batch.paths)
            if batch.job_id:
                stop_jobs(Job.objects.filter(pk=batch.job_id))
            AnnotationImport.objects.filter(pk=batch.pk).update(
                paths=[], slide_name="", preview=None, title=ERASED_FILES
            )
    return folders


def _is_about_target(batch: AnnotationImport, target: ErasureTarget, matcher: NameMatcher) -> bool:
    views = (batch.preview or {}).get("views", [])
    if any(view["slide_id"] in target.slides for view in views):
        return True
    return any(map(matcher.occurs_in, [batch.slide_name, *batch.paths]))


def _upload_folders(document: Any) -> set[Path]:
    """The folders of the uploaded files whose paths are in a JSON document."""
    folders = set()
    for value in json_leaves(document):
        if isinstance(value, str) and Path(value).parent.parent == settings.HOME / "uploads":
            folders.add(Path(value).parent)
    return folders


def find_arrivals(project: Project, target: ErasureTarget) -> list[Arrival]:
    """The files in watched folders from which the target's slides were imported."""
    names = set(map(name_key, target.slide_names))
    taken = Arrival.objects.filter(folder__project=project, taken=True)
    return [arrival for arrival in taken.iterator() if name_key(PurePath(arrival.name).name) in names]


def forget_arrivals(project: Project, target: ErasureTarget) -> None:
    """Keep only each file's stamp, by which a watched folder knows not to import it again."""
    for arrival in find_arrivals(project, target):
        Arrival.objects.get_or_create(
            folder=arrival.folder,
            name=ERASED + arrival.stamp,
            defaults={"stamp": arrival.stamp, "since": arrival.since, "taken": True},
        )
        arrival.delete()
