"""The job that prepares a project's slides for finding similar places."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import ACTIVE_STATES, Queue
from coverslip.projects.models import Project


class IndexArguments(TypedDict):
    level: int
    """The magnification, as in `similar.levels`."""


INDEX_PLACES = JobKind[IndexArguments]("index-places", Queue.PREDICT, "training.assist.similar.indexing:run_index")


def is_busy(project: Project) -> bool:
    """Whether a job may soon change what the project's pages show. Indexing takes hours, and changes none of them."""
    return project.jobs.filter(state__in=ACTIVE_STATES).exclude(kind=INDEX_PLACES.name).exists()
