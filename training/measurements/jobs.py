"""The jobs that measure a project's slides, for its table or for an export."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class MeasureArguments(TypedDict):
    inside: int | None
    """The id of the class in whose regions to measure."""


class MeasurementExportArguments(TypedDict):
    inside: int | None
    ratios: list[list[list[int]]]
    """For each ratio, the ids of the classes above the bar and of those below."""
    objects: bool
    out: str | None


MEASURE_SLIDES = JobKind[MeasureArguments]("measure-slides", Queue.SHORT, "training.measurements.filling:run_measure")
EXPORT_MEASUREMENTS = JobKind[MeasurementExportArguments](
    "export-measurements",
    Queue.SHORT,
    "training.measurements.export:run_export_measurements",
    names_files=True,
    file_arguments=("out",),
)
