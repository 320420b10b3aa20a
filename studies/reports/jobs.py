from typing import TypedDict

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference
from studies.reports.analysis_options import TABLES


class VoteTableArguments(TypedDict, total=False):
    """The paths of the uploaded tables, and the options of `coverslip agreement`."""

    votes: str
    truth: str | None
    scores: str | None
    assisted: str | None
    adjudications: str | None
    roles: str
    meanings: str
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
    endpoint: Endpoint | None
    margin: float | None
    prevalence: float | None
    balanced: bool
    title: str
    confirm: bool


ANALYSE_VOTE_TABLE = JobKind[VoteTableArguments](
    "agreement",
    Queue.SHORT,
    "studies.reports.vote_table_runner:run_analyse_vote_table",
    names_files=True,
    file_arguments=(*TABLES, "title", "roles", "meanings"),
)
