from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference


class VoteTableArguments(TypedDict):
    """The paths of the uploaded tables, and the options of `coverslip agreement`."""

    votes: str
    truth: str | None
    scores: str | None
    scale: str | None
    order: str
    unordered: str
    positive: str
    not_classifiable: str
    ratings: bool
    groups: str
    flagged: str
    threshold: float | None
    consensus: ConsensusMethod | None
    reference: Reference | None
    endpoint: Endpoint
    margin: float
    prevalence: float | None
    balanced: bool
    title: str


ANALYSE_VOTE_TABLE = JobKind[VoteTableArguments](
    "agreement",
    Queue.SHORT,
    "studies.reports.vote_table_analysis:run_analyse_vote_table",
    names_files=True,
    file_arguments=("votes", "truth", "scores", "title"),
)
