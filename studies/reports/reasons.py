"""Why readers found cases not classifiable: the counts of their reasons, and their own words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coverslip.reports.tables import MAX_ROWS, ReportTable, Row, build_table
from coverslip.stats.study import NOT_CLASSIFIABLE
from studies.design.models import Arm, Item, Study
from studies.reading.models import Reason, Vote

OWN_WORDS = "Only in the reader’s own words"
NO_REASON = "No reason given"


@dataclass(frozen=True)
class UnclassifiedVote:
    """A final vote of "not classifiable". Its reason and remark may be empty."""

    arm: str
    case: str
    reader: str
    reason: str
    remark: str


@dataclass(frozen=True)
class ReasonCount:
    arm: str
    reason: str
    votes: int
    cases: int
    readers: int


def reason_name(reason: str) -> str:
    return str(Reason(reason).label) if reason else ""


def unclassified_votes(study: Study) -> list[UnclassifiedVote]:
    """All of them, or none if no reader has said why."""
    stored = Vote.objects.filter(reading__reader__study=study, current=True, answer=NOT_CLASSIFIABLE)
    columns = ("reading__arm", "item__number", "reading__reader__name", "reason", "remark")
    votes = []
    for arm, number, reader, reason, remark in stored.order_by("item", "reading__reader", "id").values_list(*columns):
        votes.append(UnclassifiedVote(arm, str(Item(number=number)), reader, reason_name(reason), remark))
    return votes if any(vote.reason or vote.remark for vote in votes) else []


def count_reasons(votes: Sequence[UnclassifiedVote]) -> list[ReasonCount]:
    """Arm by arm, with the most frequent reason first."""
    groups = defaultdict(list)
    for vote in votes:
        reason = vote.reason or (OWN_WORDS if vote.remark else NO_REASON)
        groups[vote.arm, reason].append(vote)
    counts = []
    for (arm, reason), group in groups.items():
        cases = {vote.case for vote in group}
        readers = {vote.reader for vote in group}
        counts.append(ReasonCount(arm, reason, len(group), len(cases), len(readers)))
    return sorted(counts, key=lambda count: (Arm.values.index(count.arm), -count.votes, count.reason))


def reason_tables(votes: Sequence[UnclassifiedVote]) -> list[ReportTable]:
    """The arm has a column only if there are votes outside the first."""
    names_arms = any(vote.arm != Arm.UNAIDED for vote in votes)
    arm_names = {arm: str(name) if names_arms else "" for arm, name in Arm.choices}
    counts: list[Row] = []
    for count in count_reasons(votes):
        counts.append([arm_names[count.arm], count.reason, f"{count.votes:,}", f"{count.cases:,}", str(count.readers)])
    remarks: list[Row] = []
    for vote in votes:
        if vote.remark:
            remarks.append([vote.case, vote.reader, arm_names[vote.arm], vote.reason, vote.remark])
    cut = f"These are the first {MAX_ROWS} of {len(remarks):,}; the votes’ CSV file has them all."
    return [
        build_table(
            "Reasons",
            ["Reading", "Reason", "Votes", "Cases", "Readers"],
            counts,
            "Each final vote of “not classifiable” counts once. Readers did not have to give a reason.",
        ),
        build_table(
            "In the readers’ own words",
            ["Case", "Reader", "Reading", "Reason", "Remark"],
            remarks[:MAX_ROWS],
            cut if len(remarks) > MAX_ROWS else "",
        ),
    ]
