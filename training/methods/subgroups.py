"""A part's metrics for each subgroup of slides, from what it has already scored."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from coverslip.stats.estimates import never_certain, over_cases
from training.methods.data import Dataset
from training.methods.interface import Part
from training.methods.results import Evaluation, Metric

Score = TypeVar("Score")


def subgroup_metrics(
    data: Dataset, scores: Iterable[tuple[int, Score]], metrics_of: Callable[[list[Score]], list[Metric]]
) -> dict[str, list[Metric]]:
    """`scores` are pairs of a slide's id and anything scored on it. A subgroup without any is left out."""
    pairs = list(scores)
    by_subgroup = {}
    for key, slide_ids in data.subgroups.items():
        if chosen := [score for slide_id, score in pairs if slide_id in slide_ids]:
            by_subgroup[key] = metrics_of(chosen)
    return by_subgroup


def gate_metric_by_subgroup(part: Part, evaluation: Evaluation, data: Dataset) -> dict[str, list[Metric]]:
    """For a part that gives no subgroups. Its counts are by case, so a case counts where all its slides are."""
    gate = next(metric for metric in evaluation.metrics if metric.key == part.gate_metric)
    by_subgroup = {}
    for key, slide_ids in data.subgroups.items():
        outside = {example.case for example in data.validation if example.id not in slide_ids}
        if counts := {case: row for case, row in gate.counts.items() if case not in outside}:
            value = over_cases(counts, part.gate_value, undefined="no case has what it measures")
            by_subgroup[key] = [Metric(gate.key, gate.title, never_certain(value, len(counts)))]
    return by_subgroup
