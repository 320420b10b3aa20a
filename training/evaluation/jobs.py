"""The kind of job that cross-validates."""

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Queue

CROSS_VALIDATE = JobKind[NoArguments](
    "cross-validate", Queue.TRAIN, "training.evaluation.cross_validation:run_cross_validate"
)
