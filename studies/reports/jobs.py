from typing import Any

from coverslip.jobs.kinds import JobKind
from coverslip.jobs.models import Queue

ANALYSE_VOTE_TABLE = JobKind[dict[str, Any]](
    "agreement", Queue.SHORT, "studies.reports.vote_table_analysis:run_analyse_vote_table"
)
