"""Predictions that have failed. One is tried again by itself only when the files that it reads have changed."""

import hashlib
from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from coverslip.jobs.models import ACTIVE_STATES, Job, JobState
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip.storage.checksums import file_stamps, read_checksums
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.models import PinnedPrediction, Prediction
from training.versions.models import ModelVersion


def inputs_stamp(version: ModelVersion, slide: Slide) -> str:
    """A hash that changes when a file of the slide or of the model's parts is changed, lost or put back."""
    slide_files = file_stamps(slide.folder)
    parts = sorted(version.card.plans)
    model_files = [file_stamps(version.folder / part) for part in parts]
    recorded = read_checksums(version.folder) or {}
    hashes = [digest for name, digest in recorded.items() if name.partition("/")[0] in parts]
    return hashlib.sha256(ascii([slide_files, model_files, hashes]).encode()).hexdigest()


def failed_jobs(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=PREDICT_SLIDE.name, state=JobState.FAILED)


def last_failures(project: Project) -> QuerySet[Job]:
    """The failed jobs that no later one has followed."""
    later = Job.objects.filter(merge_key=OuterRef("merge_key"), pk__gt=OuterRef("pk"))
    return failed_jobs(project).exclude(Exists(later))


def would_fail_again(failure: Job, version: ModelVersion, slide: Slide) -> bool:
    """Whether the job's inputs are unchanged. True also if it noted none, or every request would repeat it."""
    return failure.arguments.get("inputs") in (None, inputs_stamp(version, slide))


def unresolved_failures(project: Project) -> list[tuple[ModelVersion, Slide, Job]]:
    """The failures that leave a slide without its overlay, its call, or the prediction that a study needs."""
    failures = list(last_failures(project).order_by("pk"))
    if not failures:
        return []
    newest = project.versions.values("pk")[:1]
    in_use = set(project.versions.filter(Q(pk__in=newest) | Q(promoted=True)).values_list("pk", flat=True))
    pinned = set(PinnedPrediction.objects.filter(version__project=project).values_list("version", "slide"))
    versions = project.versions.only("project", "number").in_bulk(_argument_values(failures, "version"))
    slides = project.slides.only("project", "name").in_bulk(_argument_values(failures, "slide"))
    finished = Prediction.objects.filter(version__in=list(versions)).finished()
    predicted = set(finished.values_list("version", "slide"))
    unresolved = []
    for job in failures:
        version_id = job.arguments["version"]
        slide_id = job.arguments["slide"]
        needed = version_id in in_use or (version_id, slide_id) in pinned
        if needed and slide_id in slides and (version_id, slide_id) not in predicted:
            unresolved.append((versions[version_id], slides[slide_id], job))
    return unresolved


def _argument_values(jobs: Iterable[Job], argument: str) -> set[int]:
    return {job.arguments[argument] for job in jobs}


def failed_slide_ids(version: ModelVersion) -> set[int]:
    """The ids of the slides that the version could not predict, unless a later try has worked or is under way."""
    jobs = Job.objects.filter(project=version.project_id, kind=PREDICT_SLIDE.name, arguments__version=version.pk)
    slide_ids = jobs.values_list("arguments__slide", flat=True)
    failed = set(slide_ids.filter(state=JobState.FAILED))
    if failed:
        failed -= set(slide_ids.filter(state__in=ACTIVE_STATES))
        failed -= set(version.predictions.finished().values_list("slide", flat=True))
    return failed
