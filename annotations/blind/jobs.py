"""The jobs of blind outlining: comparing the layers, and adopting their consensus."""

from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue


class AssignmentArguments(TypedDict):
    assignment: int


ADOPT_CONSENSUS = JobKind[AssignmentArguments](
    "adopt-consensus", Queue.SHORT, "annotations.blind.consensus:run_adopt_consensus"
)
COMPARE_OUTLINES = JobKind[AssignmentArguments](
    "compare-outlines", Queue.SHORT, "annotations.blind.comparison:run_compare_outlines"
)
