"""A model against the reference, beside each reader, and against the mean reader of each group."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import roc
from coverslip.stats.accuracy import JudgedReads, Performance, measure_performance
from coverslip.stats.agreement import Pair, PairwiseAgreement
from coverslip.stats.comparison import Difference, NonInferiority, non_inferiority, paired_differences
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.panel import MISSING, Panel
from coverslip.stats.readers import Reads, Test
from coverslip.stats.reference_standard import References
from coverslip.stats.screening import USUAL_PREVALENCE, BestThreshold, best_thresholds, vouched_sensitivity
from coverslip.stats.study import EXPERT, NOT_CLASSIFIABLE, Model

OWN_FINDINGS = undefined("the cases are the model’s own findings")
WITHOUT_OWN_VOTE = "Experts, each judged by the other experts alone"
"""The title of the comparison that checks a verdict by the adjudicated consensus."""
FLATTERED = "the experts helped to make this reference, and without that advantage the model is not shown to be worse"


class ModelOutput:
    """A model's `answer` code and `score` for each case: `MISSING` and NaN where it has none or is left out."""

    def __init__(self, panel: Panel, model: Model) -> None:
        self.model = model
        left_out = set(model.left_out)
        self.left_out = np.array([case in left_out for case in panel.cases], bool)
        self.score = np.array([model.scores.get(case) for case in panel.cases], float)
        self.answer = panel.encode_by_case(model.answers, [*panel.answers, NOT_CLASSIFIABLE])
        if not model.answers and model.threshold is not None and not panel.question.rating:
            self.answer = self._apply_threshold(panel, model.threshold)
        self.answer[self.left_out] = MISSING
        self.score[self.left_out] = np.nan
        self.has_result = (self.answer != MISSING) | ~np.isnan(self.score)

    @property
    def has_answers(self) -> bool:
        return bool((self.answer != MISSING).any())

    def in_place_of(self, readers: JudgedReads) -> JudgedReads:
        """The same reads and reference, with the model's answers instead of the readers'."""
        return replace(readers, answer=self.answer[readers.reads.case])

    def _apply_threshold(self, panel: Panel, threshold: float) -> Array:
        if panel.is_positive is None or len(panel.answers) != 2:
            raise CoverslipError(f"A threshold for {self.model.name} needs two answers, one of them the positive one.")
        positive_code = 1 if panel.is_positive[1] else 0
        codes = np.where(self.score >= threshold, positive_code, 1 - positive_code)
        return np.where(np.isnan(self.score), MISSING, codes)


@dataclass(frozen=True)
class ReaderComparison:
    """One reader and the model on the cases that both have and that she classified. Differences are model minus her."""

    reader: str
    performance: Performance
    differences: dict[str, Difference]
    agreement: Pair


@dataclass(frozen=True)
class ModelResults:
    name: str
    threshold: float | None
    cases: int
    left_out: int
    against: dict[str, Performance]
    """By reference, as for readers. Against "others" it is the mean of the model beside each expert."""
    non_inferiority: NonInferiority
    """Against the mean expert. Where a reader could not classify a case it is left out; where the model could not,
    that is an error, so that it cannot pass by abstaining."""
    other_comparisons: dict[str, NonInferiority]
    beside: list[ReaderComparison]
    auc: Statistic | None = None
    best_thresholds: list[BestThreshold] | None = None
    vouched_sensitivity: float | None = None

    @property
    def performance(self) -> Performance:
        """Against the reference that leads: the truth, or else the consensus."""
        return next(iter(self.against.values()))


@dataclass(frozen=True)
class AreaDifference:
    """The area under the ROC curve of model `a` minus that of model `b`."""

    a: str
    b: str
    n: int
    method: str
    test: Test | None
    reason: str = ""


def evaluate_model(output: ModelOutput, references: References, pairwise: PairwiseAgreement) -> ModelResults:
    panel = references.panel
    votes = references.lead_votes
    shared_expert_votes = panel.is_expert[panel.votes.reader] & (output.answer[panel.votes.case] != MISSING)
    results = ModelResults(
        name=output.model.name,
        threshold=output.model.threshold,
        cases=int(output.has_result.sum()),
        left_out=int(output.left_out.sum()),
        against=_performance_by_reference(output, references, shared_expert_votes),
        non_inferiority=_compare_with_mean_reader(output, votes[shared_expert_votes & votes.classified]),
        other_comparisons=_other_comparisons(output, votes, shared_expert_votes),
        beside=[_compare_with_reader(output, votes, reader, pairwise) for reader in panel.detailed_readers],
    )
    if output.model.chose_cases:
        return _limit_to_own_findings(results, panel)
    if references.lead == "consensus":
        others = references.votes["others"]
        fair = _compare_with_mean_reader(output, others[shared_expert_votes & others.classified])
        results = _add_fair_comparison(results, fair)
    if panel.is_positive is None and not panel.question.rating:
        return results
    return _add_screening_figures(results, panel, output, references.for_scores)


def _add_fair_comparison(results: ModelResults, fair: NonInferiority) -> ModelResults:
    """A consensus flatters its members, so a model is inferior by it only if the `fair` comparison says so too."""
    comparison = results.non_inferiority
    if comparison.verdict == "inferior" and fair.verdict != "inferior":
        comparison = replace(comparison, verdict="inconclusive", reason=FLATTERED)
    others = {WITHOUT_OWN_VOTE: fair, **results.other_comparisons}
    return replace(results, non_inferiority=comparison, other_comparisons=others)


def _single_reader_reads(panel: Panel, cases: Array) -> Reads:
    return Reads(np.zeros(len(cases), int), cases, panel.patient_codes(cases))


def _performance_by_reference(
    output: ModelOutput, references: References, shared_expert_votes: Array
) -> dict[str, Performance]:
    """`shared_expert_votes` is a mask of the experts' votes on the cases that the model answered."""
    panel = references.panel
    cases = np.flatnonzero(output.answer != MISSING)
    reads = _single_reader_reads(panel, cases)
    against = {}
    for name, reference in references.by_case.items():
        against[name] = measure_performance(JudgedReads(panel, reads, output.answer[cases], reference[cases]))
    votes = references.votes["others"]
    against["others"] = measure_performance(output.in_place_of(votes[shared_expert_votes & votes.classified]))
    return against


def _compare_with_mean_reader(output: ModelOutput, votes: JudgedReads) -> NonInferiority:
    panel = votes.panel
    votes = votes[output.answer[votes.reads.case] != MISSING].with_reference()
    measures = paired_differences(output.in_place_of(votes), votes)
    comparison = non_inferiority(measures, panel.endpoint, panel.study.margin)
    if output.has_answers:
        return comparison
    because = "it has scores but no answers" if output.has_result.any() else "no case is left to judge it on"
    return replace(comparison, reason=undefined(because).reason)


def _other_comparisons(
    output: ModelOutput, votes: JudgedReads, shared_expert_votes: Array
) -> dict[str, NonInferiority]:
    """Checks on the main verdict, by their titles."""
    panel = votes.panel
    masks = {}
    if not votes.classified[shared_expert_votes].all():
        masks["Experts, with their “not classifiable” as an error"] = shared_expert_votes
    is_unflagged = np.array([not reader.flag for reader in panel.readers], bool)
    by_unflagged = is_unflagged[votes.reads.reader]
    if not by_unflagged[shared_expert_votes].all():
        masks["Experts who are not flagged"] = shared_expert_votes & votes.classified & by_unflagged
    for group, members in panel.groups.items():
        if group != EXPERT:
            masks[f"Group: {group}"] = members[votes.reads.reader] & votes.classified
    return {title: _compare_with_mean_reader(output, votes[mask]) for title, mask in masks.items()}


def _compare_with_reader(
    output: ModelOutput, all_votes: JudgedReads, reader: int, pairwise: PairwiseAgreement
) -> ReaderComparison:
    panel = all_votes.panel
    votes = all_votes[panel.votes.span(reader)]
    votes = votes[output.has_result[votes.reads.case] & votes.classified].with_reference()
    answered = votes[output.answer[votes.reads.case] != MISSING]
    return ReaderComparison(
        reader=panel.readers[reader].name,
        performance=measure_performance(votes),
        differences=paired_differences(output.in_place_of(answered), answered),
        agreement=pairwise.compare(output.model.name, output.answer, reader),
    )


def _limit_to_own_findings(results: ModelResults, panel: Panel) -> ModelResults:
    """Keep what says how many findings are right, and nothing that needs the cases that the model passed over."""
    accuracy = {"accuracy": results.non_inferiority.measures["accuracy"]}
    beside = []
    for comparison in results.beside:
        beside.append(replace(comparison, differences={"accuracy": comparison.differences["accuracy"]}))
    return replace(
        results,
        against={name: _keep_precision_only(performance, panel) for name, performance in results.against.items()},
        non_inferiority=NonInferiority("undefined", OWN_FINDINGS.reason, panel.study.margin, [], accuracy),
        other_comparisons={},
        beside=beside,
    )


def _keep_precision_only(performance: Performance, panel: Panel) -> Performance:
    unknown = ["sensitivity", "specificity", "balanced_accuracy", "npv", "odds_ratio", "saved_time"]
    if panel.study.prevalence:
        unknown.append("ppv")
    changes: dict[str, Any] = {name: OWN_FINDINGS for name in unknown if getattr(performance, name)}
    strict_rates = dict.fromkeys(performance.counting_not_classifiable, OWN_FINDINGS)
    strict_rates["accuracy"] = performance.counting_not_classifiable["accuracy"]
    by_answer = {name: rates | {"sensitivity": OWN_FINDINGS} for name, rates in performance.by_answer.items()}
    return replace(performance, counting_not_classifiable=strict_rates, by_answer=by_answer, **changes)


def _add_screening_figures(results: ModelResults, panel: Panel, output: ModelOutput, reference: Array) -> ModelResults:
    """Add the lower bound of the sensitivity, the area under the ROC curve and the best thresholds, if there are."""
    sensitivity = results.performance.counting_not_classifiable.get("sensitivity")
    if sensitivity and sensitivity.hits is not None and panel.patients is None:
        results = replace(results, vouched_sensitivity=vouched_sensitivity(sensitivity.hits, sensitivity.n))
    if not output.model.scores:
        return results
    cases, positive = scored_cases(panel, reference, output)
    scores = output.score[cases]
    results = replace(results, auc=roc.auc(scores, positive, panel.patient_codes(cases)))
    if positive.all() or not positive.any():
        return results
    prevalence = panel.study.prevalence or USUAL_PREVALENCE
    thresholds = best_thresholds(scores, positive, _single_reader_reads(panel, cases), prevalence)
    return replace(results, best_thresholds=thresholds)


def scored_cases(panel: Panel, reference: Array, *outputs: ModelOutput) -> tuple[Array, Array]:
    """The cases with a reference and a score from each model, and which of them are positive."""
    unscored = np.isnan([output.score for output in outputs]).any(axis=0)
    cases = np.flatnonzero((reference != MISSING) & ~unscored)
    return cases, panel.reference_is_positive(reference[cases])


def compare_areas(panel: Panel, outputs: list[ModelOutput], reference: Array) -> list[AreaDifference]:
    """The difference in area under the ROC curve for each pair of models that have scores."""
    if panel.is_positive is None and not panel.question.rating:
        return []
    scoring = [output for output in outputs if output.model.scores]
    return [_area_difference(panel, first, second, reference) for first, second in itertools.combinations(scoring, 2)]


def _area_difference(panel: Panel, first: ModelOutput, second: ModelOutput, reference: Array) -> AreaDifference:
    """By DeLong's test or, where patients repeat, the jackknife."""
    cases, positive = scored_cases(panel, reference, first, second)
    patients = panel.patient_codes(cases)
    method = "DeLong" if patients is None else "jackknife over patients"
    difference = AreaDifference(first.model.name, second.model.name, len(cases), method, test=None)
    if because := roc.lacks(positive, patients):
        return replace(difference, reason=undefined(because).reason)
    if patients is None:
        test = roc.delong(first.score[cases], second.score[cases], positive)
    else:
        test = roc.areas([first.score[cases]], positive, patients, minus=[second.score[cases]]).test()
    return replace(difference, test=test)
