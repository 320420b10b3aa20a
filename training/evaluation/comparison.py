"""Two versions compared, paired, from their stored evaluations. Only cases with the same truth in both count."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from coverslip.errors import CoverslipError
from coverslip.stats import roc
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, TINY, Estimate, over_cases
from training.evaluation.models import VersionEvaluation
from training.evaluation.records import SlideCall
from training.evaluation.shares import as_reads
from training.evaluation.starting import slide_truth
from training.evaluation.verdicts import Share, Verdict, area_under_curve, scored, shares_for, verdicts_by_unit
from training.methods.calls.rule import is_screening_task
from training.methods.object_scores import object_f1
from training.methods.results import Metric

PAIRED_SHARES = ("sensitivity", "specificity", "accuracy", "undetermined")  # the others rest on different slides
Statistic = Callable[[NDArray[np.float64]], float | None]


@dataclass(frozen=True)
class PairedFigure:
    """One figure of both versions on the same cases. `difference` is ours minus theirs."""

    key: str
    title: str
    ours: float
    theirs: float
    difference: Estimate

    @property
    def finding(self) -> str:
        if self.difference.low is None or self.difference.high is None:
            return self.difference.reason or "too few cases to tell"
        if self.difference.low > 0:
            return "higher"
        return "lower" if self.difference.high < 0 else "no clear difference"


@dataclass(frozen=True)
class Comparison:
    """`unpaired` counts the cases that only one evaluation has, or whose truth changed between the two."""

    version: int
    against: int
    cases: int
    unpaired: int
    figures: list[PairedFigure]


def compare(ours: VersionEvaluation, theirs: VersionEvaluation) -> Comparison:
    if not (ours.done and theirs.done):
        raise CoverslipError("Both evaluations have to be done before they can be compared.")
    if (ours.project_id, ours.split) != (theirs.project_id, theirs.split) or ours.version_id == theirs.version_id:
        raise CoverslipError("Compare two different versions of one project, on the same split.")
    our_truths = _truths_by_case(ours)
    their_truths = _truths_by_case(theirs)
    cases = [case for case, truth in our_truths.items() if their_truths.get(case) == truth]
    figures = [*_figures_of_parts(ours, theirs, cases), *_figures_of_calls(ours, theirs, cases)]
    unpaired = len(our_truths.keys() | their_truths.keys()) - len(cases)
    return Comparison(ours.version.number, theirs.version.number, len(cases), unpaired, figures)


def _truths_by_case(stored: VersionEvaluation) -> dict[str, list[tuple[object, ...]]]:
    by_case = defaultdict(list)
    for entry in stored.snapshot.slides:
        by_case[entry.case].append(slide_truth(entry))
    return by_case


def _statistics(stored: VersionEvaluation, *, on_all_cases: bool) -> dict[str, Statistic]:
    """How to work out each metric that has counts by case.

    Those of a part that scores slides may hold ranks among all cases. Where it screens, its calls have the AUC anyway.
    """
    statistics: dict[str, Statistic] = {"object_f1": object_f1}
    for part in stored.version.card.parts:
        if not part.scores_slides or (on_all_cases and not is_screening_task(stored.snapshot.asked.answers)):
            statistics[part.gate_metric] = part.gate_value
    return statistics


def _figures_of_parts(ours: VersionEvaluation, theirs: VersionEvaluation, cases: list[str]) -> list[PairedFigure]:
    if set(ours.version.found_ids) != set(theirs.version.found_ids) and not _share_targets(ours, theirs):
        return []  # the same name would stand for two measures
    on_all_cases = len(cases) == len(_truths_by_case(ours)) == len(_truths_by_case(theirs))
    our_statistics = _statistics(ours, on_all_cases=on_all_cases)
    their_statistics = _statistics(theirs, on_all_cases=on_all_cases)
    their_metrics = {metric.key: metric for metric in theirs.evaluation.metrics}
    figures = []
    for metric in ours.evaluation.metrics:
        key = metric.key
        if key in our_statistics and key in their_statistics and key in their_metrics:
            statistics = (our_statistics[key], their_statistics[key])
            figures += _paired_metric(metric, their_metrics[key], statistics, cases)
    return figures


def _share_targets(ours: VersionEvaluation, theirs: VersionEvaluation) -> bool:
    """Whether both are measured by the same targets, whatever further classes they find."""
    by_targets = ours.version.card.needs_target and theirs.version.card.needs_target
    return by_targets and set(ours.version.target_ids) == set(theirs.version.target_ids)


def _paired_metric(
    ours: Metric, theirs: Metric, statistics: tuple[Statistic, Statistic], cases: list[str]
) -> list[PairedFigure]:
    """The difference has a bootstrap interval, for which both versions get the same draws of cases."""
    rows = {case: [*ours.counts[case], *theirs.counts[case]] for case in cases if _has_both(ours, theirs, case)}
    if not rows:
        return []
    our_columns = len(ours.counts[next(iter(rows))])

    def both(table: NDArray[np.float64]) -> tuple[float | None, float | None]:
        return statistics[0](table[:, :our_columns]), statistics[1](table[:, our_columns:])

    def difference(table: NDArray[np.float64]) -> float | None:
        our_value, their_value = both(table)
        return None if our_value is None or their_value is None else our_value - their_value

    our_value, their_value = both(np.array(list(rows.values()), float))
    if our_value is None or their_value is None:
        return []
    estimate = _unless_without_spread(replace(over_cases(rows, difference, undefined=""), cases={}))
    return [PairedFigure(ours.key, ours.title, our_value, their_value, estimate)]


def _unless_without_spread(difference: Estimate) -> Estimate:
    """An interval of no width would claim a certainty that no number of cases gives."""
    if difference.low is None or difference.high is None or difference.high - difference.low > TINY:
        return difference
    return replace(difference, low=None, high=None, reason="no interval, as the difference never varies")


def _has_both(ours: Metric, theirs: Metric, case: str) -> bool:
    return case in ours.counts and case in theirs.counts


def _figures_of_calls(ours: VersionEvaluation, theirs: VersionEvaluation, cases: list[str]) -> list[PairedFigure]:
    paired = set(cases)
    their_calls = {call.slide_id: call for call in theirs.calls}
    our_calls = [call for call in ours.calls if call.case in paired and call.slide_id in their_calls]
    matching = [_with_case_truth(their_calls[call.slide_id], call) for call in our_calls]
    their_verdicts = verdicts_by_unit(matching)
    answers = ours.snapshot.asked.answers
    figures = []
    for unit, verdicts in verdicts_by_unit(our_calls).items():
        pairs = list(zip(verdicts, their_verdicts[unit], strict=True))
        of_unit = []
        for share in shares_for(answers):
            of_unit += _paired_share(share, pairs) if share.key in PAIRED_SHARES else []
        if is_screening_task(answers):
            of_unit += _paired_auc(pairs)
        figures += [
            replace(figure, key=f"{unit}_{figure.key}", title=f"{figure.title} by {unit}") for figure in of_unit
        ]
    return figures


def _with_case_truth(call: SlideCall, other: SlideCall) -> SlideCall:
    """An unlabelled slide that was added between the two evaluations may have left the case undecided in one."""
    return replace(call, case_truth=other.case_truth)


def _paired_share(share: Share, pairs: Sequence[tuple[Verdict, Verdict]]) -> list[PairedFigure]:
    """With Newcombe's interval for paired shares."""
    among = [pair for pair in pairs if share.among(pair[0])]
    if not among:
        return []
    ours, theirs = np.array([[share.hit(verdict) for verdict in pair] for pair in among]).T
    reads = as_reads([verdict.case for verdict, _ in among])
    difference = Estimate(float(ours.mean() - theirs.mean()), reads.units)
    if reads.units >= MIN_CASES_FOR_INTERVAL:
        gap, _ = reads.difference(ours, theirs)
        difference = replace(difference, low=float(gap.low or 0), high=float(gap.high or 0))
    return [PairedFigure(share.key, share.title, float(ours.mean()), float(theirs.mean()), difference)]


def _paired_auc(pairs: Sequence[tuple[Verdict, Verdict]]) -> list[PairedFigure]:
    """With DeLong's interval or, where cases repeat, the jackknife's over cases."""
    with_scores = [pair for pair in pairs if pair[0].score is not None and pair[1].score is not None]
    ours, positive, patients = scored([verdict for verdict, _ in with_scores])
    theirs, _, _ = scored([verdict for _, verdict in with_scores])
    if positive.all() or not positive.any():
        return []
    our_area = area_under_curve(ours, positive)
    their_area = area_under_curve(theirs, positive)
    cases = len({verdict.case for verdict, _ in with_scores})
    difference = Estimate(our_area - their_area, cases)
    if cases >= MIN_CASES_FOR_INTERVAL and not roc.lacks(positive, patients):
        covariance: roc.Covariance = "delong" if patients is None else "jackknife"
        test = roc.areas([ours], positive, patients, minus=[theirs], covariance=covariance).test()
        difference = _unless_without_spread(replace(difference, low=test.low, high=test.high))
    return [PairedFigure("auc", "AUC", our_area, their_area, difference)]
