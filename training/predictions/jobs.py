from typing import Any, NotRequired, TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class PredictSlideArguments(TypedDict):
    version: int
    slide: int
    inputs: NotRequired[str]


PREDICT_FILES = JobKind[dict[str, Any]](
    "predict-files",
    Queue.PREDICT,
    "training.predictions.batch_inference:run_predict_files",
    names_files=True,
    file_arguments=("paths", "objects", "rows", "out"),
)
PREDICT_SLIDE = JobKind[PredictSlideArguments](
    "predict-slide", Queue.PREDICT, "training.predictions.runner:run_predict_slide"
)
