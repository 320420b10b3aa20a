"""The jobs that prepare slides for finding similar places, and that outline points and boxes."""

from typing import TypedDict

from annotations.import_export.jobs import ConversionArguments, ImportIdArguments
from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import ACTIVE_STATES, Queue
from coverslip.projects.models import Project


class IndexArguments(TypedDict):
    level: int
    """The magnification, as in `similar.levels`."""


class OutliningArguments(ImportIdArguments):
    slide_id: int | None
    class_id: int | None


INDEX_PLACES = JobKind[IndexArguments]("index-places", Queue.PREDICT, "training.assist.similar.indexing:run_index")
PREVIEW_OUTLINING = JobKind[OutliningArguments](
    "preview-outlining", Queue.PREDICT, "training.assist.outline.bulk_runner:run_preview"
)
SAVE_OUTLINING = JobKind[ImportIdArguments](
    "save-outlining", Queue.PREDICT, "training.assist.outline.bulk_runner:run_outlining"
)
CONVERT_WITH_OUTLINES = JobKind[ConversionArguments](
    "convert-with-outlines",
    Queue.PREDICT,
    "training.assist.outline.conversion:run_conversion",
    names_files=True,
    file_arguments=("path", "slide", "image"),
)


def is_busy(project: Project) -> bool:
    """Whether a job may soon change what the project's pages show. Indexing takes hours, and changes none of them."""
    return project.jobs.filter(state__in=ACTIVE_STATES).exclude(kind=INDEX_PLACES.name).exists()
