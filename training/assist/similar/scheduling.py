"""Queueing the job that indexes a project's slides, and saying how far it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet

from coverslip.jobs.models import Job, JobState
from coverslip.jobs.queue import submit
from coverslip.projects.models import Project
from coverslip.recency import is_recent
from coverslip.slides.models import Slide
from training import priorities
from training.assist.jobs import INDEX_PLACES, IndexArguments
from training.assist.similar.index import IndexFile
from training.assist.similar.scope import training_slides

PAUSE_AFTER_FAILURE = timedelta(minutes=5)  # or an open page would undo every cancelling
UNREADABLE = "Some slides could not be read. An admin can find them with coverslip doctor."


@dataclass(frozen=True)
class Coverage:
    """Of the `slides` that the user may search, how many are `ready`. While `working`, more will be."""

    level: int
    slides: int
    ready: int
    working: bool
    note: str


def indexed_levels(project: Project) -> set[int]:
    """The levels that searches have asked for so far."""
    return {arguments["level"] for arguments in _jobs(project).values_list("arguments", flat=True)}


def lacking_index(slides: Sequence[Slide], level: int) -> list[Slide]:
    return [slide for slide in slides if not IndexFile(slide, level).is_complete]


def request_index(project: Project, level: int) -> None:
    """For a search that has met slides without an index. A job that has just stopped short is not repeated at once."""
    last = _last_job(project, level)
    stopped_short = last and (last.state in (JobState.FAILED, JobState.CANCELLED) or last.result.get("unreadable"))
    if not (last and stopped_short and last.finished_at and is_recent(last.finished_at, PAUSE_AFTER_FAILURE)):
        _submit(project, level)


def index_new_slides(project: Project) -> None:
    """Keep up with an import, once somebody has searched the project, and unless an admin has cancelled the job."""
    for level in indexed_levels(project):
        last = _last_job(project, level)
        if last and last.state != JobState.CANCELLED and lacking_index(list(training_slides(project)), level):
            _submit(project, level)


def coverage(project: Project, slides: Sequence[Slide], level: int) -> Coverage:
    job = _last_job(project, level)  # read first, as a job that has ended has written all its files
    lacking = len(lacking_index(slides, level))
    working = bool(lacking and job and job.active)
    return Coverage(level, len(slides), len(slides) - lacking, working, _state_of(job) if lacking and job else "")


def _state_of(job: Job) -> str:
    if job.state == JobState.QUEUED:
        return "The others are prepared whenever no round or prediction is waiting."
    if job.state == JobState.RUNNING:
        return job.message
    if job.state == JobState.DONE:
        return UNREADABLE if job.result.get("unreadable") else "The next search prepares the others."
    ending = "was cancelled" if job.state == JobState.CANCELLED else "has failed"
    return f"Preparing the others {ending}; an admin can try it again under Jobs."


def _jobs(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(kind=INDEX_PLACES.name)


def _last_job(project: Project, level: int) -> Job | None:
    return _jobs(project).filter(arguments__level=level).first()


def _submit(project: Project, level: int) -> None:
    if settings.LIVE_HELP:
        submit(
            INDEX_PLACES,
            project=project,
            title="Prepare the slides for finding similar places",
            arguments=IndexArguments(level=level),
            priority=priorities.INDEXING,
            merge_key=f"index-places:{project.pk}:{level}",
        )
