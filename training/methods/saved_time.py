"""The report on how much of its screening a laboratory could skip, from any model's scores on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, Estimate
from coverslip.stats.intervals import Statistic
from coverslip.stats.readers import Reads
from coverslip.stats.screening import (
    SENSITIVITIES,
    leave_group_out_thresholds,
    positives_needed,
    saved_time,
    saved_time_statistic,
    threshold_at_sensitivity,
    vouched_sensitivity,
)
from coverslip.wording import counted
from training.methods.arrays import Mask
from training.methods.calls.thresholds import ROUNDING_MARGIN
from training.methods.cases import case_numbers
from training.methods.results import Chart, Evaluation, Metric, Series, Table, percent, written

CURVE_POINTS = 150
CURVE_FROM = 0.8


@dataclass(frozen=True)
class Scored:
    """Images with their scores. No image's threshold may come from its own group: its case, or its fold.

    From the `ceiling` up an image is called positive anyway, so no threshold fixed beforehand lies above it.
    """

    scores: NDArray[np.float64]
    positive: Mask
    cases: Sequence[str]
    groups: Sequence[object] = ()
    ceiling: float = 1.0

    @cached_property
    def case_codes(self) -> NDArray[np.intp]:
        return case_numbers(self.cases)

    @property
    def has_both(self) -> bool:
        """Whether there are both positive and negative images."""
        return bool(self.positive.any() and not self.positive.all())

    def in_cases(self, flags: Mask) -> int:
        """The number of cases that have a flagged image."""
        return len(np.unique(self.case_codes[flags]))

    def rates(self, called: Mask) -> tuple[Statistic, Statistic]:
        """Sensitivity and specificity, with intervals that allow for several images of one case."""
        count = len(self.cases)
        right = called == self.positive
        patients = self.case_codes if len(set(self.cases)) < count else None
        reads = Reads(np.zeros(count, np.int64), np.arange(count), patients)
        sensitivity = reads[self.positive].rate(right[self.positive], otherwise="")
        specificity = reads[~self.positive].rate(right[~self.positive], otherwise="")
        return sensitivity, specificity

    def saved(self, called: Mask, incidence: float) -> Estimate:
        """The share of images that these calls spare a laboratory."""
        sensitivity, specificity = self.rates(called)
        return self.over_cases(saved_time_statistic(sensitivity, specificity, incidence))

    def over_cases(self, figure: Statistic) -> Estimate:
        """The figure with its number of cases.

        A handful of cases gets no interval. Their own values stay out, as people who judge them blind see this.
        """
        case_count = len(set(self.cases))
        if case_count < MIN_CASES_FOR_INTERVAL:
            return Estimate(figure.estimate, case_count)
        return Estimate(figure.estimate, case_count, figure.low, figure.high)

    def best_calls(self, sensitivity: float) -> Mask:
        """The images called positive at a threshold that is picked on these very images."""
        return self.scores >= threshold_at_sensitivity(self.scores[self.positive], sensitivity)

    def fixed_calls(self, sensitivity: float, earlier: NDArray[np.float64] | None) -> Mask:
        """The images called positive at a threshold from the `earlier` scores, or else from the other groups.

        It has the same margin as the threshold that a version is calibrated to.
        """
        if earlier is not None:
            thresholds = np.asarray(threshold_at_sensitivity(earlier, sensitivity))
        else:
            groups = case_numbers(self.groups) if self.groups else self.case_codes
            thresholds = leave_group_out_thresholds(self.scores, self.positive, groups, sensitivity)
        return self.scores >= np.minimum(self.ceiling, thresholds * (1 - ROUNDING_MARGIN))


def saved_time_report(
    scored: Scored,
    *,
    sensitivity: float,
    incidence: float,
    earlier: NDArray[np.float64] | None = None,
    by_calls: bool = False,
) -> Evaluation:
    """The metric, table and chart of saved time.

    `earlier` has the scores of other cases' positive images, to fix thresholds on. `by_calls` says that `scored`
    already counts undetermined images as looked at.
    """
    if not scored.has_both:
        reason = "the held-out images are not both positive and negative"
        undefined = Estimate(None, len(set(scored.cases)), reason=reason)
        return Evaluation([Metric("saved_time", "Saved time", undefined)])
    called = scored.fixed_calls(sensitivity, earlier)
    saved = scored.saved(called, incidence)
    positives = counted(int(scored.positive.sum()), "positive image")
    negatives = counted(int((~scored.positive).sum()), "negative one")
    found = (called & scored.positive).sum()
    cleared = (~called & ~scored.positive).sum()
    subject = "it" if by_calls else "its scores alone, before any image is left undetermined,"
    sentence = (
        f"If {percent(incidence)} of images are positive, {subject} would spare you {saved.estimate:.0%} of them. Set "
        f"beforehand to find {percent(sensitivity)}, it found {found:,} of {positives} and cleared {cleared:,} of "
        f"{negatives}"
    )
    metric = Metric("saved_time", "Saved time", saved, sentence)
    table = _table(scored, sorted({*SENSITIVITIES, sensitivity}), incidence, earlier)
    return Evaluation([metric], [table], charts=[_chart(scored, incidence)])


def _table(
    scored: Scored, sensitivities: Sequence[float], incidence: float, earlier: NDArray[np.float64] | None
) -> Table:
    rows = [_table_row(scored, sensitivity, incidence, earlier) for sensitivity in sensitivities]
    if earlier is not None:
        source = "cases set aside for it"
    elif scored.groups:
        source = "the other folds"
    else:
        source = "the other cases"
    positive_cases = counted(scored.in_cases(scored.positive), "positive case")
    note = (
        f"The share of images that nobody has to look at, if {percent(incidence)} are positive, with 95% intervals "
        f"from ten cases up. Go by the threshold fixed beforehand, which comes from {source}. The best threshold is "
        f"picked on these very images, which flatters the model. The last column is the least share of positive cases "
        f"that it finds, as far as {positive_cases} can show (one-sided 95%)."
    )
    header = [
        "Sensitivity aimed for",
        "Saved, threshold fixed beforehand",
        "Positive images found with it",
        "Saved, best threshold",
        "Bound",
        "Sensitivity vouched for",
    ]
    return Table("Saved time at high sensitivity", note, header, rows)


def _table_row(scored: Scored, sensitivity: float, incidence: float, earlier: NDArray[np.float64] | None) -> list[str]:
    fixed_calls = scored.fixed_calls(sensitivity, earlier)
    found = fixed_calls & scored.positive
    found_rate, _ = scored.rates(fixed_calls)
    vouched = vouched_sensitivity(scored.in_cases(found), scored.in_cases(scored.positive))
    vouched_text = f"{vouched:.1%}"
    if vouched < sensitivity:
        vouched_text += f"; it takes {positives_needed(sensitivity):,} cases"
    return [
        percent(sensitivity),
        written(scored.saved(fixed_calls, incidence), ".1%", ".0%"),
        f"{found.sum():,} of {scored.positive.sum():,}: {written(scored.over_cases(found_rate), '.1%', '.0%')}",
        written(scored.saved(scored.best_calls(sensitivity), incidence), ".1%", ".0%"),
        f"{saved_time(sensitivity, 1, incidence):.1%}",
        vouched_text,
    ]


def _chart(scored: Scored, incidence: float) -> Chart:
    _, sensitivities, specificities = roc.curve(scored.scores, scored.positive)
    wanted = np.linspace(CURVE_FROM, 1, CURVE_POINTS)
    reached = np.searchsorted(sensitivities, wanted - 1e-12)
    saved = saved_time(sensitivities[reached], specificities[reached], incidence)
    curve = np.column_stack([wanted, saved]).round(4).tolist()
    bound = [[sensitivity, saved_time(sensitivity, 1, incidence)] for sensitivity in (CURVE_FROM, 1.0)]
    note = f"At the best threshold, if {percent(incidence)} are positive. The bound is a model without false alarms."
    series = [Series("The model", curve), Series("Bound", bound, "dashed")]
    return Chart("Saved time", note, "sensitivity", "share of images skipped", series, (CURVE_FROM, 1))
