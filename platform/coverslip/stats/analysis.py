"""All statistics of a study."""

from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from coverslip.stats.accuracy import Performance, measure_performance
from coverslip.stats.agreement import (
    Agreement,
    AnswerAgreement,
    Pair,
    PairwiseAgreement,
    agreement_by_answer,
    overall_agreement,
)
from coverslip.stats.assistance import Assistance, compare_arms
from coverslip.stats.coefficients import fleiss_z
from coverslip.stats.comparison import NonInferiority
from coverslip.stats.consensus import Consensus, ExpertConsensus
from coverslip.stats.intervals import Array, Statistic
from coverslip.stats.model_performance import AreaDifference, ModelOutput, ModelResults, compare_areas, evaluate_model
from coverslip.stats.panel import Panel
from coverslip.stats.ratings import Ratings, evaluate_ratings
from coverslip.stats.reference_standard import References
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
    """The reference that readers and models are compared by: "truth", the adjudicated "consensus", or "others"."""
    independent: str
    """The reference that the two arms are compared by: `lead`, unless the first arm's votes helped to form that."""
    reference: Array
    """The code of each case's truth or, where that does not lead, of its consensus."""
    consensus: Consensus
    agreement: Agreement
    by_answer: dict[str, AnswerAgreement]
    pairs: list[Pair]
    readers: list[ReaderResults]
    groups: dict[str, GroupResults]
    outputs: list[ModelOutput]
    models: list[ModelResults]
    area_differences: list[AreaDifference]
    assistance: Assistance | None
    ratings: Ratings | None

    @property
    def study(self) -> Study:
        return self.panel.study

    @property
    def models_with_answers(self) -> list[ModelResults]:
        """The models that gave answers, and not just scores."""
        return [model for model, output in zip(self.models, self.outputs, strict=True) if output.has_answers]

    def most_active_readers(self, count: int) -> list[int]:
        """The positions in `readers`, in rising order, of at most so many readers with the most votes."""
        voted = [position for position, reader in enumerate(self.readers) if reader.votes]
        voted.sort(key=lambda position: -self.readers[position].votes)
        return sorted(voted[:count])

    def non_inferiority(self, model: ModelResults) -> NonInferiority:
        """The comparison of a model with the mean expert that decides: for ratings, that of the areas."""
        return self.ratings.models[model.name] if self.ratings else model.non_inferiority

    def as_json(self) -> dict[str, Any]:
        """See docs/statistics.md for the fields."""
        panel = self.panel
        counts = panel.counts(panel.votes)
        return {
            **_to_json(self.agreement),
            "fleiss_z": fleiss_z(counts[:, :-1]) if panel.patients is None else None,
            "cohen_kappa": [_pair_to_json(pair) for pair in self.pairs],
            "by_answer": _to_json(self.by_answer),
            "consensus": self.consensus.answers,
            "consensus_method": self.consensus.method,
            "ties": self.consensus.ties,
            "readers": [_reader_to_json(reader) for reader in self.readers],
            "groups": _to_json(self.groups),
            "models": _to_json(self.models),
            "auc_differences": _to_json(self.area_differences),
            "assisted": _to_json(self.assistance),
            "ratings": _to_json(self.ratings),
            "reference": self.lead,
            "synthetic": self.study.synthetic,
            "answers": panel.answers,
            "positive": panel.question.positive,
            "counts": {
                "cases": len(panel.cases),
                "readers": len(panel.readers),
                "votes": len(panel.votes),
                "missing_votes": len(panel.cases) * len(panel.readers) - len(panel.votes),
                "cases_with_two_votes": int((counts.sum(axis=1) > 1).sum()),
            },
        }


def analyse(study: Study) -> Results:
    panel = Panel(study)
    experts = ExpertConsensus(panel)
    references = References(panel, experts)
    pairwise = PairwiseAgreement(panel)
    agreement = overall_agreement(panel, panel.votes)
    outputs = [ModelOutput(panel, model) for model in study.models]
    left_out = outputs[0].left_out if outputs else np.zeros(len(panel.cases), bool)
    return Results(
        panel=panel,
        lead=references.lead,
        independent=references.independent,
        reference=references.lead_by_case,
        consensus=experts.summary(),
        agreement=agreement,
        by_answer=agreement_by_answer(panel),
        pairs=pairwise.reader_pairs(),
        readers=[_reader_results(references, reader) for reader in panel.detailed_readers],
        groups={name: _group_results(references, members, agreement) for name, members in panel.groups.items()},
        outputs=outputs,
        models=[evaluate_model(output, references, pairwise) for output in outputs],
        area_differences=compare_areas(panel, outputs, references.for_scores),
        assistance=compare_arms(references.votes[references.independent], left_out) if study.assisted else None,
        ratings=evaluate_ratings(panel, outputs) if study.question.rating else None,
    )


def _reader_results(references: References, reader: int) -> ReaderResults:
    panel = references.panel
    span = panel.votes.span(reader)
    votes = panel.votes[span]
    seconds = votes.seconds[votes.seconds > 0]
    return ReaderResults(
        reader=panel.readers[reader],
        votes=len(votes),
        not_classifiable=len(votes) - len(panel.classified(votes)),
        median_seconds=float(np.median(seconds)) if len(seconds) else None,
        against=_performance_by_reference(references, span),
    )


def _group_results(references: References, members: Array, agreement_of_all: Agreement) -> GroupResults:
    """`members` is a mask of the readers."""
    panel = references.panel
    by_members = members[panel.votes.reader]
    return GroupResults(
        readers=int((members & (panel.vote_counts > 0)).sum()),
        agreement=agreement_of_all if members.all() else overall_agreement(panel, panel.votes[by_members]),
        against=_performance_by_reference(references, by_members),
    )


def _performance_by_reference(references: References, which_votes: Array | slice) -> dict[str, Performance]:
    return {name: measure_performance(judged[which_votes]) for name, judged in references.votes.items()}


def _pair_to_json(pair: Pair) -> dict[str, Any]:
    """The fields of the plain kappa are at the top level."""
    values = _to_json(pair)
    kappa = values.pop("kappa")
    return {"a": pair.a, "b": pair.b, **kappa, **values}


def _reader_to_json(results: ReaderResults) -> dict[str, Any]:
    """The reader's own fields are at the top level."""
    values = _to_json(results)
    reader = values.pop("reader")
    return {**reader, **values}


def _to_json(value: Any) -> Any:
    """Results as JSON values. A figure that does not apply to the question is absent; an undefined one is null."""
    if isinstance(value, Statistic):
        return _statistic_to_json(value)
    if is_dataclass(value):
        return {name: _to_json(item) for name, item in vars(value).items() if item is not None}
    if isinstance(value, dict):
        return {name: _to_json(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    return value


def _statistic_to_json(statistic: Statistic) -> dict[str, Any]:
    values: dict[str, Any] = {
        "estimate": statistic.estimate,
        "low": statistic.low,
        "high": statistic.high,
        "n": statistic.n,
    }
    if statistic.hits is not None:
        values["hits"] = statistic.hits
    if statistic.se is not None:
        values["se"] = statistic.se
    if statistic.reason:
        values["reason"] = statistic.reason
    return values
