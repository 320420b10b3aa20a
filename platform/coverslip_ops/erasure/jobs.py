from typing import Any

from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.models import Queue

ERASE = JobKind[dict[str, Any]]("erase", Queue.SHORT, "coverslip_ops.erasure.eraser:run_erase")
STOPPED_BY_ERASURE = JobKind[NoArguments]("spoilt", Queue.SHORT, "coverslip_ops.erasure.work:run_stopped_by_erasure")
