"""The figures by slide and by case, from the product's own calls. An undetermined call is never a right one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverslip.stats import roc
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, Estimate
from coverslip.wording import counted
from training.evaluation.records import SlideCall
from training.evaluation.reliability import brier_metrics, reliability
from training.evaluation.verdicts import (
    SCREENING_SHARES,
    SLIDE,
    Share,
    Verdict,
    area_under_curve,
    scored,
    share_value,
    shares_for,
    undetermined_word,
    verdicts_by_unit,
)
from training.methods.calls.rule import UNDETERMINED, is_screening_task
from training.methods.confusion import Answer, accuracy_metrics, confusion_table, merged
from training.methods.results import Chart, Evaluation, Metric, Series


def call_metrics(calls: Sequence[SlideCall], answers: Sequence[str]) -> list[Metric]:
    """Their keys begin with `slide_` or `case_`."""
    metrics = []
    for unit, verdicts in verdicts_by_unit(calls).items():
        if not verdicts:
            continue
        own = [_share_metric(share, verdicts, unit) for share in shares_for(answers)]
        own.append(_auc(verdicts, unit) if is_screening_task(answers) else _balanced_accuracy(verdicts, unit))
        if unit == SLIDE:
            own += brier_metrics(calls, answers)
        metrics += [replace(metric, key=f"{unit}_{metric.key}", title=f"{metric.title} by {unit}") for metric in own]
    return metrics


def call_evaluation(calls: Sequence[SlideCall], answers: Sequence[str]) -> Evaluation:
    if not calls:
        return Evaluation([])
    screens = is_screening_task(answers)
    word = undetermined_word(answers)
    evaluation = Evaluation(call_metrics(calls, answers))
    for unit, verdicts in verdicts_by_unit(calls).items():
        if not verdicts:
            continue
        title = f"Calls by {unit}" if screens else f"The model's labels by {unit}"
        note = f"As in daily work, by the version's own rule. A {unit} that is {word} counts as not right."
        said = merged(_answers(verdicts), {UNDETERMINED: word})
        evaluation.tables.append(confusion_table(said, [*answers, word], title, note))
        if screens:
            evaluation.charts.extend(_roc_charts(verdicts, unit))
    return evaluation + reliability(calls, answers)


def _answers(verdicts: Sequence[Verdict]) -> list[Answer]:
    return [Answer(verdict.case, verdict.truth, verdict.call) for verdict in verdicts]


def _share_metric(share: Share, verdicts: Sequence[Verdict], unit: str) -> Metric:
    among = list(filter(share.among, verdicts))
    sentence = share.sentence.format(of=f"{sum(map(share.hit, among)):,} of {len(among):,}", unit=unit)
    undetermined = sum(not verdict.is_decided for verdict in among)
    if undetermined and share in SCREENING_SHARES:
        sentence += f", and left {undetermined:,} undetermined"
    return Metric(share.key, share.title, share_value(share, verdicts, unit), sentence)


def _balanced_accuracy(verdicts: Sequence[Verdict], unit: str) -> Metric:
    balanced, _ = accuracy_metrics(_answers(verdicts), f"{unit}s")
    return replace(balanced, counts={})


def _auc(verdicts: Sequence[Verdict], unit: str) -> Metric:
    scores, positive, patients = scored(verdicts)
    cases = len(scores) if patients is None else len(set(patients))
    if positive.all() or not positive.any():
        return Metric("auc", "AUC", Estimate(None, cases, reason=f"the {unit}s are not both positive and negative"))
    value = Estimate(area_under_curve(scores, positive), cases)
    if cases >= MIN_CASES_FOR_INTERVAL and not roc.lacks(positive, patients):
        area = roc.auc(scores, positive, patients)
        value = Estimate(area.estimate, cases, area.low, area.high)
    sentence = f"It scores a positive {unit} above a negative one {value.estimate:.1%} of the time"
    if unscored := len(verdicts) - len(scores):
        sentence += f". This leaves out {counted(unscored, unit)} that it could give no score"
    return Metric("auc", "AUC", value, sentence)


def roc_points(verdicts: Sequence[Verdict]) -> list[list[float]]:
    """Empty unless there are scores of both positives and negatives."""
    scores, positive, _ = scored(verdicts)
    if positive.all() or not positive.any():
        return []
    _, sensitivities, specificities = roc.curve(scores, positive)
    return [[0, 0], *np.column_stack([1 - specificities, sensitivities]).round(4).tolist()]


def _roc_charts(verdicts: Sequence[Verdict], unit: str) -> list[Chart]:
    curve = roc_points(verdicts)
    if not curve:
        return []
    _, positive, _ = scored(verdicts)
    called = np.array([verdict.called_positive for verdict in verdicts if verdict.score is not None])
    point = [float(called[~positive].mean()), float(called[positive].mean())]
    series = [
        Series("By its score", curve),
        Series("Its positive calls", [point], "points"),
        Series("Guessing", [(0, 0), (1, 1)], "dashed"),
    ]
    counts = f"{positive.sum():,} positive and {counted(int((~positive).sum()), f'negative {unit}')}"
    note = f"On {counts}. A threshold that is chosen from this curve needs new cases to be tested on."
    return [Chart(f"ROC curve by {unit}", note, "1 − specificity", "sensitivity", series, (0, 1))]
