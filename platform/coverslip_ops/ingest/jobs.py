"""The jobs that import slides and labels, and their arguments."""

from typing import Any, NotRequired, TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue

RowFields = dict[str, Any]
"""A `ManifestRow`, as `dataclasses.asdict` gives it."""


class ImportSlidesArguments(TypedDict):
    paths: list[str]
    rows: list[RowFields]
    pages: str
    mpp: float | None
    stain: str
    in_place: bool
    confined: bool
    notes: NotRequired[list[str]]
    """What was made of the tables. The jobs of 0.1.0 have none, and rows that are not yet matched with files."""
    refusal: NotRequired[str]
    """Why the table of a watched folder cannot be used. The job only fails with it, so that admins see it."""
    only: NotRequired[list[str]]
    """The slides to take, by name, when an import is repeated with an answer about their pages."""


class ImportLabelsArguments(TypedDict):
    name: str
    """The table's file name."""
    rows: list[tuple[int, RowFields]]
    """Each row with its line in the table."""
    notes: NotRequired[list[str]]


IMPORT_SLIDES = JobKind[ImportSlidesArguments](
    "import-slides",
    Queue.SHORT,
    "coverslip_ops.ingest.slide_import:run_import_slides",
    names_files=True,
    file_arguments=("paths", "rows", "notes", "refusal", "only"),
)
IMPORT_LABELS = JobKind[ImportLabelsArguments](
    "import-labels",
    Queue.SHORT,
    "coverslip_ops.ingest.label_import:run_import_labels",
    names_files=True,
    file_arguments=("name", "rows", "notes"),
)
