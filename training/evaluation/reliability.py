"""Calibration: whether a slide's probability is as often right as it says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, Estimate, pooled_ratio
from training.evaluation.records import SlideCall
from training.evaluation.shares import share_over_cases, sums_by_case
from training.methods.calls.rule import is_screening_task
from training.methods.data import NEGATIVE
from training.methods.results import Chart, Evaluation, Metric, Series, Table, written

MOST_BINS = 10
FEWEST_BINS = 3
DIAGONAL = Series("Well calibrated", [(0, 0), (1, 1)], "dashed")
NO_PROBABILITIES = "its score of a slide is a share of area and no probability, so it has no calibration"


class Forecast(NamedTuple):
    case: str
    probability: float
    came_true: bool


def _forecasts(calls: Sequence[SlideCall], answers: Sequence[str]) -> list[Forecast]:
    """The probability of being positive or, where nothing is negative, that of the likeliest label."""
    forecasts = []
    for call in calls:
        if call.score is None or not call.class_scores:
            continue
        if is_screening_task(answers):
            forecasts.append(Forecast(call.case, call.score, call.truth != NEGATIVE))
        else:
            likeliest = max(call.class_scores, key=call.class_scores.__getitem__)
            forecasts.append(Forecast(call.case, call.class_scores[likeliest], call.truth == likeliest))
    return forecasts


def brier_metrics(calls: Sequence[SlideCall], answers: Sequence[str]) -> list[Metric]:
    forecasts = _forecasts(calls, answers)
    if not forecasts:
        reason = NO_PROBABILITIES if any(call.score is not None for call in calls) else "it gave no slide a score"
        return [Metric("brier", "Brier score", Estimate(None, len({call.case for call in calls}), reason=reason))]
    errors = [(case, (probability - came_true) ** 2) for case, probability, came_true in forecasts]
    value = pooled_ratio(sums_by_case(errors), undefined="")
    return [Metric("brier", "Brier score", value, "The mean squared error of its probabilities; 0 is perfect")]


def reliability(calls: Sequence[SlideCall], answers: Sequence[str]) -> Evaluation:
    """The calibration curve and its table, in bins of about equally many slides. Equal probabilities stay together."""
    forecasts = _forecasts(calls, answers)
    if not forecasts:
        return Evaluation([])
    probabilities = np.array([forecast.probability for forecast in forecasts])
    count = min(MOST_BINS, max(FEWEST_BINS, len(forecasts) // MIN_CASES_FOR_INTERVAL))
    edges = np.quantile(probabilities, np.arange(1, count) / count, method="higher")
    bins = np.searchsorted(edges, probabilities, side="right")
    points = []
    rows = []
    for number in np.unique(bins):
        inside = probabilities[bins == number]
        outcomes = [(forecasts[index].case, forecasts[index].came_true) for index in np.flatnonzero(bins == number)]
        observed = share_over_cases(outcomes, undefined="")
        points.append([float(inside.mean()), observed.estimate or 0.0])
        span = f"{inside.min():.3f} to {inside.max():.3f}"
        rows.append([span, f"{len(inside):,}", f"{observed.n:,}", f"{inside.mean():.3f}", written(observed, ".3f")])
    outcome = "share positive" if is_screening_task(answers) else "share right"
    note = "Slides in bins of about equal size. A model is well calibrated if the points lie on the diagonal."
    series = [Series("Bins of slides", points, "points"), DIAGONAL]
    header = ["Probability", "Slides", "Cases", "Mean probability", f"{outcome.capitalize()} (95% interval)"]
    return Evaluation(
        [],
        [Table("Calibration", "The bins of the calibration curve.", header, rows)],
        charts=[Chart("Calibration curve", note, "mean probability", outcome, series, (0, 1))],
    )
