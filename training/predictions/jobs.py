"""The jobs that predict a project's slide, or files that are not in the project."""

from typing import Any, NotRequired, TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class PredictSlideArguments(TypedDict):
    version: int
    slide: int
    inputs: NotRequired[str]
    """The `failures.inputs_stamp` that the job noted when it began."""


class PredictFilesArguments(TypedDict):
    """See `batch_inference.start_batch_inference`."""

    version: int
    paths: list[str]
    out: str | None
    masks: bool
    mpp: float | None
    stain: str
    cell_px: float | None
    pages: str
    objects: list[str]
    mapping: str
    rows: list[dict[str, Any]]
    """The manifest: the fields of each `Row`."""


PREDICT_FILES = JobKind[PredictFilesArguments](
    "predict-files",
    Queue.PREDICT,
    "training.predictions.batch_inference:run_predict_files",
    names_files=True,
    file_arguments=("paths", "objects", "rows", "out"),
)
PREDICT_SLIDE = JobKind[PredictSlideArguments](
    "predict-slide", Queue.PREDICT, "training.predictions.runner:run_predict_slide"
)
