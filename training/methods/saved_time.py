"""The report on how much of its screening a laboratory could skip, from any model's scores on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coverslip.stats import roc
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL, Estimate
from coverslip.stats.intervals import Statistic
from coverslip.stats.readers import Reads
from coverslip.stats.screening import (
    SENSITIVITIES,
    positives_needed,
    saved_time,
    saved_time_of,
    threshold_for,
    thresholds_from_others,
    vouched_sensitivity,
)
from coverslip.wording import counted
from training.methods.arrays import Mask
from training.methods.cases import case_numbers
from training.methods.results import Chart, Evaluation, Metric, Series, Table, percent, written

CURVE_POINTS, CURVE_FROM = 150, 0.8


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
        return bool(self.positive.any() and not self.positive.all())

    def in_cases(self, flags: Mask) -> int:
        return len(np.unique(self.case_codes[flags]))

    def rates(self, called: Mask) -> tuple[Statistic, Statistic]:
        """Sensitivity and specificity, with intervals that allow for several images of one case."""
        count, right = len(self.cases), called == self.positive
        patients = self.case_codes if len(set(self.cases)) < count else None
        reads = Reads(np.zeros(count, np.int64), np.arange(count), patients)
        found, cleared = (reads[side].rate(right[side], otherwise="") for side in (self.positive, ~self.positive))
        return found, cleared

    def saved(self, called: Mask, incidence: float) -> Estimate:
        return self.over_cases(saved_time_of(*self.rates(called), incidence))

    def over_cases(self, figure: Statistic) -> Estimate:
        """A handful of cases gets no interval. Their own values stay out, as people who judge them blind see this."""
        whole = Estimate(figure.estimate, len(set(self.cases)), figure.low, figure.high)
        return whole if whole.n >= MIN_CASES_FOR_INTERVAL else replace(whole, low=None, high=None)

    def best_calls(self, sensitivity: float) -> Mask:
        return self.scores >= threshold_for(self.scores[self.positive], sensitivity)

    def fixed_calls(self, sensitivity: float, earlier: NDArray[np.float64] | None) -> Mask:
        if earlier is not None:
            return self.scores >= min(self.ceiling, threshold_for(earlier, sensitivity))
        groups = case_numbers(self.groups) if self.groups else self.case_codes
        thresholds = thresholds_from_others(self.scores, self.positive, groups, sensitivity)
        return self.scores >= np.minimum(self.ceiling, thresholds)


def saved_time_report(
    scored: Scored,
    *,
    sensitivity: float,
    incidence: float,
    earlier: NDArray[np.float64] | None = None,
    by_calls: bool = False,
) -> Evaluation:
    """`earlier` has the scores of other cases' positive images, to fix thresholds on.

    `by_calls` says that `scored` already counts undetermined images as looked at.
    """
    if not scored.has_both:
        reason = "the held-out images are not both positive and negative"
        return Evaluation([Metric("saved_time", "Saved time", Estimate(None, len(set(scored.cases)), reason=reason))])
    called = scored.fixed_calls(sensitivity, earlier)
    saved, positives = scored.saved(called, incidence), int(scored.positive.sum())
    subject = "it" if by_calls else "its scores alone, before any image is left undetermined,"
    sentence = (
        f"If {percent(incidence)} of images are positive, {subject} would spare you {saved.estimate:.0%} of them. Set "
        f"beforehand to find {percent(sensitivity)}, it found {(called & scored.positive).sum():,} of "
        f"{counted(positives, 'positive image')} and cleared {(~called & ~scored.positive).sum():,} of "
        f"{counted(len(called) - positives, 'negative one')}"
    )
    table = _table(scored, sorted({*SENSITIVITIES, sensitivity}), incidence, earlier)
    return Evaluation(
        [Metric("saved_time", "Saved time", saved, sentence)], [table], charts=[_chart(scored, incidence)]
    )


def _table(scored: Scored, wanted: Sequence[float], incidence: float, earlier: NDArray[np.float64] | None) -> Table:
    rows, positive = [], scored.positive
    cases = scored.in_cases(positive)
    for sensitivity in wanted:
        best, fixed = scored.best_calls(sensitivity), scored.fixed_calls(sensitivity, earlier)
        vouched = vouched_sensitivity(scored.in_cases(fixed & positive), cases)
        found = scored.over_cases(scored.rates(fixed)[0])
        rows.append(
            [
                percent(sensitivity),
                written(scored.saved(fixed, incidence), ".1%", ".0%"),
                f"{(fixed & positive).sum():,} of {positive.sum():,}: {written(found, '.1%', '.0%')}",
                written(scored.saved(best, incidence), ".1%", ".0%"),
                f"{saved_time(sensitivity, 1, incidence):.1%}",
                f"{vouched:.1%}" + f"; it takes {positives_needed(sensitivity):,} cases" * (vouched < sensitivity),
            ]
        )
    source = "cases set aside for it" if earlier is not None else f"the other {'folds' if scored.groups else 'cases'}"
    note = (
        f"The share of images that nobody has to look at, if {percent(incidence)} are positive, with 95% intervals "
        f"from ten cases up. Go by the threshold fixed beforehand, which comes from {source}. The best threshold is "
        f"picked on these very images, which flatters the model. The last column is the least share of positive cases "
        f"that it finds, as far as {counted(cases, 'positive case')} can show (one-sided 95%)."
    )
    header = [
        "Sensitivity aimed for", "Saved, threshold fixed beforehand", "Positive images found with it",
        "Saved, best threshold", "Bound", "Sensitivity vouched for",
    ]  # fmt: skip
    return Table("Saved time at high sensitivity", note, header, rows)


def _chart(scored: Scored, incidence: float) -> Chart:
    found, cleared = roc.curve(scored.scores, scored.positive)[1:]
    wanted = np.linspace(CURVE_FROM, 1, CURVE_POINTS)
    at = np.searchsorted(found, wanted - 1e-12)
    curve = np.c_[wanted, saved_time(found[at], cleared[at], incidence)].round(4).tolist()
    bound = [[each, saved_time(each, 1, incidence)] for each in (CURVE_FROM, 1.0)]
    note = f"At the best threshold, if {percent(incidence)} are positive. The bound is a model without false alarms."
    series = [Series("The model", curve), Series("Bound", bound, "dashed")]
    return Chart("Saved time", note, "sensitivity", "share of images skipped", series, (CURVE_FROM, 1))
