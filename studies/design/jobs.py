"""The job that cross-validates the model and then opens a second-opinion study."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class SecondOpinionArguments(TypedDict):
    study: int
    count: int


SECOND_OPINION = JobKind[SecondOpinionArguments](
    "second-opinion", Queue.TRAIN, "studies.design.second_opinion:run_second_opinion"
)
