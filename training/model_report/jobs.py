"""The kind of job that writes a model report."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class ModelReportArguments(TypedDict):
    version: int
    evaluation: int | None
    """The evaluation's number in its project."""


EXPORT_MODEL_REPORT = JobKind[ModelReportArguments](
    "export-model-report", Queue.SHORT, "training.model_report.export:run_export_model_report"
)
