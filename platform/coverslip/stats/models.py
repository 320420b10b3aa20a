"""A model against the reference, beside each reader, and against the mean reader of each group."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import roc
from coverslip.stats.accuracy import Marked, Performance, performance
from coverslip.stats.agreement import Pair, Pairs
from coverslip.stats.comparison import Difference, NonInferiority, differences, non_inferiority
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.panel import NONE, Panel
from coverslip.stats.readers import Reads, Test
from coverslip.stats.screening import USUAL_PREVALENCE, BestThreshold, best_thresholds, vouched_sensitivity
from coverslip.stats.study import EXPERT, NOT_CLASSIFIABLE, Model


class Output:
    """A model's `answer` code and `score` for each case: `NONE` and NaN where it has none or the case is left out."""

    def __init__(self, panel: Panel, model: Model) -> None:
        self.model, excluded = model, set(model.left_out)
        self.left_out = np.array([case in excluded for case in panel.cases], bool)
        self.score = np.array([model.scores.get(case) for case in panel.cases], float)
        self.answer = panel.by_case(model.answers, [*panel.answers, NOT_CLASSIFIABLE])
        self.by_threshold = not model.answers and model.threshold is not None and not panel.question.rating
        if self.by_threshold and model.threshold is not None:
            if panel.is_positive is None or len(panel.answers) != 2:
                raise CoverslipError(f"A threshold for {model.name} needs two answers, one of them the positive one.")
            called = (self.score >= model.threshold) == panel.is_positive[1]
            self.answer = np.where(np.isnan(self.score), NONE, called)
        self.answer[self.left_out], self.score[self.left_out] = NONE, np.nan
        self.covers = (self.answer != NONE) | ~np.isnan(self.score)


@dataclass(frozen=True)
class Beside:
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
    beside: list[Beside]
    auc: Statistic | None = None
    best_thresholds: list[BestThreshold] | None = None
    vouched_sensitivity: float | None = None


@dataclass(frozen=True)
class AreaDifference:
    a: str
    b: str
    n: int
    method: str
    test: Test | None
    reason: str = ""


def judge_model(
    output: Output, lead: Marked, references: dict[str, Array], others: Array, pairs: Pairs, scored_by: Array
) -> ModelResults:
    """`lead` holds the votes with the reference that leads, and `others` the consensus of the others for each vote.

    The `references`, of which the first leads, and the one that scores are `scored_by` have a code for each case.
    """
    panel, own = lead.panel, output.answer[lead.reads.case]
    cases = np.flatnonzero(output.answer != NONE)
    against = {
        name: performance(Marked(panel, _alone(panel, cases), output.answer[cases], reference[cases]))
        for name, reference in references.items()
    }
    with_expert = (own != NONE) & panel.is_expert[lead.reads.reader]
    against["others"] = performance(Marked(panel, lead.reads, own, others)[with_expert & lead.classified])

    def versus(reads: Array) -> NonInferiority:
        readers = lead[reads & (own != NONE)].with_reference()
        measures = differences(replace(readers, answer=output.answer[readers.reads.case]), readers)
        found = non_inferiority(measures, panel.endpoint, panel.study.margin)
        if len(cases):
            return found
        because = "it has scores but no answers" if output.covers.any() else "no case is left to judge it on"
        return replace(found, reason=undefined(because).reason)

    other_comparisons = {}
    if not lead.classified[with_expert].all():
        other_comparisons["Experts, with their “not classifiable” as an error"] = versus(with_expert)
    unflagged = np.array([not reader.flag for reader in panel.readers], bool)[lead.reads.reader]
    if not unflagged[with_expert].all():
        other_comparisons["Experts who are not flagged"] = versus(with_expert & lead.classified & unflagged)
    for group, members in panel.groups.items():
        if group != EXPERT:
            other_comparisons[f"Group: {group}"] = versus(members[lead.reads.reader] & lead.classified)

    found = ModelResults(
        name=output.model.name,
        threshold=output.model.threshold,
        cases=int(output.covers.sum()),
        left_out=int(output.left_out.sum()),
        against=against,
        non_inferiority=versus(with_expert & lead.classified),
        other_comparisons=other_comparisons,
        beside=[_beside(output, lead[panel.votes.span(reader)], reader, pairs) for reader in panel.detailed],
    )
    if output.model.chose_cases:
        return _on_own_findings(found, panel)
    return _with_scores(found, panel, output, scored_by)


def scored(panel: Panel, reference: Array, *outputs: Output) -> tuple[Array, Array]:
    """The cases with a reference and a score from each model, and which of them are positive."""
    cases = np.flatnonzero((reference != NONE) & ~np.isnan([output.score for output in outputs]).any(axis=0))
    return cases, panel.reference_is_positive(reference[cases])


def compare_areas(panel: Panel, outputs: list[Output], reference: Array) -> list[AreaDifference]:
    """DeLong's test compares scores with scores only, and gives way to the jackknife where patients repeat."""
    found = []
    for first, second in itertools.combinations([output for output in outputs if output.model.scores], 2):
        cases, positive = scored(panel, reference, first, second)
        patients, a, b = panel.patients_of(cases), first.score[cases], second.score[cases]
        names = (first.model.name, second.model.name, len(cases))
        method = "DeLong" if patients is None else "jackknife over patients"
        if because := roc.lacks(positive, patients):
            found.append(AreaDifference(*names, method, None, undefined(because).reason))
        else:
            test = (
                roc.delong(a, b, positive) if patients is None else roc.areas([a], positive, patients, minus=[b]).test()
            )
            found.append(AreaDifference(*names, method, test))
    return found


def _alone(panel: Panel, cases: Array) -> Reads:
    return Reads(np.zeros(len(cases), int), cases, panel.patients_of(cases))


def _beside(output: Output, hers: Marked, reader: int, pairs: Pairs) -> Beside:
    hers = hers[output.covers[hers.reads.case] & hers.classified].with_reference()
    both = hers[output.answer[hers.reads.case] != NONE]
    gaps = differences(replace(both, answer=output.answer[both.reads.case]), both)
    agreement = pairs.compare(output.model.name, output.answer, reader)
    return Beside(agreement.b, performance(hers), gaps, agreement)


def _on_own_findings(found: ModelResults, panel: Panel) -> ModelResults:
    """Keeps what says how many findings are right, and nothing that needs the cases that the model passed over."""
    unknown = undefined("the cases are the model’s own findings")

    def confirmed(own: Performance) -> Performance:
        lost = ["sensitivity", "specificity", "balanced_accuracy", "npv", "odds_ratio", "saved_time"]
        lost += ["ppv"] if panel.study.prevalence else []
        changes: dict[str, Any] = {name: unknown for name in lost if getattr(own, name)}
        return replace(
            own,
            counting_not_classifiable={
                name: each if name == "accuracy" else unknown for name, each in own.counting_not_classifiable.items()
            },
            by_answer={name: rates | {"sensitivity": unknown} for name, rates in own.by_answer.items()},
            **changes,
        )

    accuracy = {"accuracy": found.non_inferiority.measures["accuracy"]}
    return replace(
        found,
        against={name: confirmed(each) for name, each in found.against.items()},
        non_inferiority=NonInferiority("undefined", unknown.reason, panel.study.margin, [], accuracy),
        other_comparisons={},
        beside=[replace(each, differences={"accuracy": each.differences["accuracy"]}) for each in found.beside],
    )


def _with_scores(found: ModelResults, panel: Panel, output: Output, reference: Array) -> ModelResults:
    if panel.is_positive is None and not panel.question.rating:
        return found
    fixed = next(iter(found.against.values())).counting_not_classifiable.get("sensitivity")
    if fixed and fixed.hits is not None and panel.patients is None:
        found = replace(found, vouched_sensitivity=vouched_sensitivity(fixed.hits, fixed.n))
    if not output.model.scores:
        return found
    cases, positive = scored(panel, reference, output)
    scores = output.score[cases]
    found = replace(found, auc=roc.auc(scores, positive, panel.patients_of(cases)))
    if positive.all() or not positive.any():
        return found
    prevalence = panel.study.prevalence or USUAL_PREVALENCE
    return replace(found, best_thresholds=best_thresholds(scores, positive, _alone(panel, cases), prevalence))
