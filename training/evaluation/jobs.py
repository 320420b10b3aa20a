"""The kinds of job that cross-validate, and that score a version."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Queue

CROSS_VALIDATE = JobKind[NoArguments](
    "cross-validate", Queue.TRAIN, "training.evaluation.cross_validation:run_cross_validate"
)


class EvaluateArguments(TypedDict):
    version: int  # keeps the version's scans from being pruned meanwhile


EVALUATE = JobKind[EvaluateArguments]("evaluate", Queue.PREDICT, "training.evaluation.runner:run_evaluate")
