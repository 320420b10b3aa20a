"""The kinds of job that import and export."""

from typing import NotRequired, TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class VersionExportArguments(TypedDict):
    version: int
    out: str | None


class ModelImportArguments(TypedDict):
    path: str
    mapping: str
    version: NotRequired[int]
    """The job adds this once it has installed the model, so that another attempt does not install it again."""


class TrainingSetArguments(TypedDict):
    out: str | None
    tile_px: int
    background_tiles: int


EXPORT_MODEL = JobKind[VersionExportArguments](
    "export-model", Queue.SHORT, "training.import_export.model_export:run_export_model", file_arguments=("out",)
)
IMPORT_MODEL = JobKind[ModelImportArguments](
    "import-model", Queue.PREDICT, "training.import_export.model_import:run_import_model", file_arguments=("path",)
)
EXPORT_PREDICTIONS = JobKind[VersionExportArguments](
    "export-predictions",
    Queue.SHORT,
    "training.import_export.prediction_export:run_export_predictions",
    names_files=True,
    file_arguments=("out",),
)
EXPORT_TRAINING_SET = JobKind[TrainingSetArguments](
    "export-training-set",
    Queue.SHORT,
    "training.import_export.training_set_export:run_export_training_set",
    names_files=True,
    file_arguments=("out",),
)
