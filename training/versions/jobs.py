"""The kinds of job that belong to model versions."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class VersionArguments(TypedDict):
    version: int


CALIBRATE = JobKind[VersionArguments]("calibrate", Queue.PREDICT, "training.versions.promotion:run_calibrate")
UPGRADE_CALLS = JobKind[VersionArguments](
    "upgrade-calls", Queue.PREDICT, "training.versions.card_upgrade:run_upgrade_calls"
)
