from typing import Any

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue

CROSS_VALIDATE = JobKind[dict[str, Any]](
    "cross-validate", Queue.TRAIN, "training.evaluation.cross_validation:run_cross_validate"
)
