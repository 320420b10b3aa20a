"""All statistics of a study."""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from coverslip.stats import agreement
from coverslip.stats.accuracy import Marked, Performance, performance
from coverslip.stats.agreement import Agreement, AnswerAgreement, Pair, Pairs
from coverslip.stats.assistance import Assistance, second_arm
from coverslip.stats.coefficients import fleiss_z
from coverslip.stats.consensus import Consensus, Jury
from coverslip.stats.intervals import Array, Statistic
from coverslip.stats.models import AreaDifference, ModelResults, Output, compare_areas, judge_model
from coverslip.stats.panel import NONE, Panel
from coverslip.stats.ratings import Ratings, judge_ratings
from coverslip.stats.study import Reader, Study


@dataclass(frozen=True)
class ReaderResults:
    reader: Reader
    votes: int
    not_classifiable: int
    median_seconds: float | None
    against: dict[str, Performance]
    """By reference: "truth" if there is one, "consensus", and "others", the consensus without her own vote."""


@dataclass(frozen=True)
class GroupResults:
    readers: int
    agreement: Agreement
    against: dict[str, Performance]


@dataclass(frozen=True)
class Results:
    panel: Panel
    lead: str
    """The reference that readers and models are compared by: "truth" or "others"."""
    reference: Array
    """The code of each case's truth or, where "others" leads, of its consensus."""
    consensus: Consensus
    agreement: Agreement
    by_answer: dict[str, AnswerAgreement]
    pairs: list[Pair]
    readers: list[ReaderResults]
    groups: dict[str, GroupResults]
    outputs: list[Output]
    models: list[ModelResults]
    area_differences: list[AreaDifference]
    assistance: Assistance | None
    ratings: Ratings | None

    @property
    def study(self) -> Study:
        return self.panel.study

    def as_json(self) -> dict[str, Any]:
        """See docs/statistics.md for the fields."""
        panel = self.panel
        everything = panel.counts(panel.votes)
        counts = {"cases": len(panel.cases), "readers": len(panel.readers), "votes": len(panel.votes)}
        counts["missing_votes"] = len(panel.cases) * len(panel.readers) - len(panel.votes)
        counts["cases_with_two_votes"] = int((everything.sum(axis=1) > 1).sum())
        pairs = [plain(pair) for pair in self.pairs]
        readers = [plain(reader) for reader in self.readers]
        return {
            **plain(self.agreement),
            "fleiss_z": fleiss_z(everything[:, :-1]) if panel.patients is None else None,
            "cohen_kappa": [{"a": pair.pop("a"), "b": pair.pop("b"), **pair.pop("kappa"), **pair} for pair in pairs],
            "by_answer": plain(self.by_answer),
            "consensus": self.consensus.answers,
            "consensus_method": self.consensus.method,
            "ties": self.consensus.ties,
            "readers": [{**reader.pop("reader"), **reader} for reader in readers],
            "groups": plain(self.groups),
            "models": plain(self.models),
            "auc_differences": plain(self.area_differences),
            "assisted": plain(self.assistance),
            "ratings": plain(self.ratings),
            "reference": self.lead,
            "answers": panel.answers,
            "positive": panel.question.positive,
            "counts": counts,
        }


def analyse(study: Study) -> Results:
    panel = Panel(study)
    jury, pairs, votes = Jury(panel), Pairs(panel), panel.votes
    has_truth = bool((panel.truth != NONE).any()) and not study.question.rating
    by_truth = not study.question.rating and (study.reference == "truth" or (has_truth and not study.reference))
    by_case = {"truth": panel.truth} if by_truth else {}
    by_case |= {"consensus": jury.answer} | ({"truth": panel.truth} if has_truth else {})
    by_vote = {name: codes[votes.case] for name, codes in by_case.items()} | {"others": jury.of_the_others(votes)}
    marked = {name: Marked(panel, panel.reads(votes), votes.answer, codes) for name, codes in by_vote.items()}
    lead, reference = ("truth", panel.truth) if by_truth else ("others", jury.answer)

    def against(which: Array | slice) -> dict[str, Performance]:
        return {name: performance(each[which]) for name, each in marked.items()}

    def reader_results(reader: int) -> ReaderResults:
        hers = votes[span := votes.span(reader)]
        timed = hers.seconds[hers.seconds > 0]
        unclassified, seconds = len(hers) - len(panel.classified(hers)), float(np.median(timed)) if len(timed) else None
        return ReaderResults(panel.readers[reader], len(hers), unclassified, seconds, against(span))

    overall, groups = agreement.overall(panel, votes), {}
    for name, members in panel.groups.items():
        theirs = members[votes.reader]
        within = overall if members.all() else agreement.overall(panel, votes[theirs])
        groups[name] = GroupResults(int((members & (panel.vote_counts > 0)).sum()), within, against(theirs))

    outputs = [Output(panel, model) for model in study.models]
    ratings = judge_ratings(panel, outputs) if study.question.rating else None
    scored_by = panel.truth if ratings else reference
    left_out = outputs[0].left_out if outputs else np.zeros(len(panel.cases), bool)
    return Results(
        panel=panel,
        lead=lead,
        reference=reference,
        consensus=jury.consensus(),
        agreement=overall,
        by_answer=agreement.by_answer(panel),
        pairs=pairs.of_readers(),
        readers=[reader_results(reader) for reader in panel.detailed],
        groups=groups,
        outputs=outputs,
        models=[judge_model(output, marked[lead], by_case, by_vote["others"], pairs, scored_by) for output in outputs],
        area_differences=compare_areas(panel, outputs, scored_by) if panel.is_positive is not None or ratings else [],
        assistance=second_arm(marked[lead], left_out) if study.assisted else None,
        ratings=ratings,
    )


def plain(value: Any) -> Any:
    """Results as JSON values. A figure that does not apply to the question is absent; an undefined one is null."""
    if isinstance(value, Statistic):
        optional = {"hits": value.hits, "se": value.se, "reason": value.reason or None}
        figure = {"estimate": value.estimate, "low": value.low, "high": value.high, "n": value.n}
        return figure | {name: each for name, each in optional.items() if each is not None}
    if is_dataclass(value):
        return {each.name: plain(item) for each in fields(value) if (item := getattr(value, each.name)) is not None}
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list) else value
