"""Files on their way into a project that would bring an erased slide back: job inputs, uploads and watched folders."""

from pathlib import Path, PurePath
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from annotations.import_export.models import AnnotationImport, ImportState
from coverslip.jobs.kinds import job_kinds
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.jobs.queue import stop_jobs
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Arrival, ImportPreview
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.erasure.aliases import row_fields
from coverslip_ops.erasure.mentions import ERASED_FILES
from coverslip_ops.erasure.target import ErasureTarget
from coverslip_ops.ingest.jobs import IMPORT_SLIDES
from coverslip_ops.ingest.watched_folders import ERASED
from training.import_export.validation import json_leaves
from training.predictions.jobs import PREDICT_SLIDE


def drop_files_from_jobs(project: Project, target: ErasureTarget, matcher: NameMatcher) -> list[Path]:
    """Stop the jobs that have yet to read the target's files, and take those out of their arguments.

    Returns the upload folders that no job is about to read.
    """
    folders = _strip_previews(project, matcher)
    kinds = {name: kind for name, kind in job_kinds().items() if kind.file_arguments}
    for job in project.jobs.filter(kind__in=kinds).only("project", "kind", "state", "arguments").iterator():
        arguments = dict(job.arguments)
        for name in arguments.keys() & kinds[job.kind].file_arguments:
            arguments[name] = _argument_without(arguments[name], target, matcher)
        if _has_lost_its_uploads(job):
            arguments |= {name: [] for name in kinds[job.kind].file_arguments if isinstance(arguments.get(name), list)}
        changed = arguments != job.arguments
        if changed:
            Job.objects.filter(pk=job.pk).update(arguments=arguments)
            stop_jobs(Job.objects.filter(pk=job.pk))
        if changed and arguments.get("only") == []:  # its open question was about the target's files alone
            Job.objects.filter(pk=job.pk).update(result=job.result | {"answered": True})
        if changed or not job.active:
            folders |= upload_folders(job.arguments)
    return sorted(filter(Path.is_dir, folders))


def _strip_previews(project: Project, matcher: NameMatcher) -> set[Path]:
    """Take the target's names out of the slide imports that wait in a preview. Returns their upload folders.

    All that was typed goes, as a changed row may be the target's under any name.
    """
    folders = preview_folders(project.import_previews.all())
    for preview in project.import_previews.all():
        preview.paths = list(map(matcher.replace, preview.paths))
        preview.manifests = list(map(matcher.replace, preview.manifests))
        preview.choices |= {"cells": {}, "labels": {}}
        preview.erased = True
        preview.save()
    return folders


def preview_folders(previews: QuerySet[ImportPreview]) -> set[Path]:
    return upload_folders([[preview.paths, preview.manifests] for preview in previews])


def _has_lost_its_uploads(job: Job) -> bool:
    """It cannot be tried again, and the names of its files may be anybody's."""
    folders = upload_folders(job.arguments)
    return bool(folders) and not job.active and not any(map(Path.exists, folders))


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
    row = row_fields(item)
    is_its_case = target.is_case(row["case"]) or (bool(target.cases) and matcher.is_one_of_them(row["case"]))
    texts = [row["file"], row.get("path", ""), *row.get("private_details", {}).values()]
    return is_its_case or any(map(matcher.occurs_in, texts))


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
            folders += upload_folders(batch.paths)
            empty_import(batch)
    return folders


def empty_import(batch: AnnotationImport) -> None:
    """Stop an unsaved annotation import, and take the names of its files out of it."""
    pending = AnnotationImport.objects.filter(pk=batch.pk, state=ImportState.PENDING)
    stop_jobs(Job.objects.filter(pk__in=pending.values("job")))
    pending.update(paths=[], slide_name="", preview=None, title=ERASED_FILES)


def _is_about_target(batch: AnnotationImport, target: ErasureTarget, matcher: NameMatcher) -> bool:
    """A file that could not be read or fits no slide may be about anybody."""
    if not batch.busy and (batch.preview is None or batch.preview["failed"]):
        return True
    views = (batch.preview or {}).get("views", [])
    if any(view["slide_id"] in target.slides for view in views):
        return True
    return any(map(matcher.occurs_in, [batch.slide_name, *batch.paths]))


def upload_folders(document: Any) -> set[Path]:
    """The folders of the uploaded files whose paths are in a JSON document."""
    folders = set()
    for value in json_leaves(document):
        if isinstance(value, str) and Path(value).parent.parent == settings.HOME / "uploads":
            folders.add(Path(value).parent)
    return folders


def upload_folders_of(jobs: QuerySet[Job], imports: QuerySet[AnnotationImport]) -> set[Path]:
    folders = upload_folders(list(imports.values_list("paths", flat=True)))
    for arguments in jobs.exclude(kind=PREDICT_SLIDE.name).values_list("arguments", flat=True).iterator():
        folders |= upload_folders(arguments)
    return folders


def find_arrivals(project: Project, target: ErasureTarget) -> list[Arrival]:
    """The files in watched folders from which the target's slides were imported, and their duplicates."""
    names = set(map(name_key, [*target.slide_names, *target.aliases]))
    return [arrival for arrival in _taken_arrivals(project) if _file_key(arrival) in names]


def _taken_arrivals(project: Project) -> QuerySet[Arrival]:
    return Arrival.objects.filter(folder__project=project, taken=True).exclude(name__startswith=ERASED)


def _file_key(arrival: Arrival) -> str:
    return name_key(PurePath(arrival.name).name)


def _arrivals_to_forget(project: Project, target: ErasureTarget, matcher: NameMatcher) -> set[Arrival]:
    """Also those that have become no slide, such as a cut-off file, which may be anybody's."""
    arrivals = set(find_arrivals(project, target))
    waiting_paths = set()
    for job in project.jobs.filter(kind=IMPORT_SLIDES.name, state__in=ACTIVE_STATES):
        waiting_paths.update(job.arguments["paths"])
    slide_keys = set(map(name_key, project.slides.values_list("name", flat=True)))
    for arrival in _taken_arrivals(project).select_related("folder"):
        is_waiting = str(Path(arrival.folder.path, arrival.name)) in waiting_paths
        has_failed = not is_waiting and _file_key(arrival) not in slide_keys
        if has_failed or matcher.occurs_in(arrival.name):
            arrivals.add(arrival)
    return arrivals


def forget_arrivals(project: Project, target: ErasureTarget, matcher: NameMatcher) -> None:
    """Keep only each file's stamp, by which a watched folder knows not to import it again."""
    for arrival in _arrivals_to_forget(project, target, matcher):
        Arrival.objects.get_or_create(
            folder=arrival.folder,
            name=ERASED + arrival.stamp,
            defaults={"stamp": arrival.stamp, "since": arrival.since, "taken": True},
        )
        arrival.delete()
