"""Studies in which readers rate how likely a case is positive, so that each reader has a ROC curve of her own."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coverslip.stats import roc
from coverslip.stats.comparison import Difference, NonInferiority, non_inferiority
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.models import Output
from coverslip.stats.panel import NONE, Panel, Votes
from coverslip.stats.readers import ReaderMean, score_interval

NOBODY = "no reader rated two positive and two negative cases"


@dataclass(frozen=True)
class Ratings:
    """Areas under ROC curves."""

    readers: dict[str, Statistic]
    mean_reader: Statistic
    models: dict[str, NonInferiority]
    assisted: Difference | None


def judge_ratings(panel: Panel, outputs: list[Output]) -> Ratings:
    cases = np.flatnonzero(panel.truth != NONE)
    positive, patients = panel.reference_is_positive(panel.truth[cases]), panel.patients_of(cases)

    def rated(votes: Votes, reader: int) -> Array:
        hers, scores = panel.classified(votes[votes.span(reader)]), np.full(len(panel.cases), np.nan)
        scores[hers.case] = hers.answer
        return scores[cases]

    def on(kept: Array) -> tuple[Array, Array | None]:
        return positive[kept], None if patients is None else patients[kept]

    def compare(pairs: Iterable[tuple[Array, Array]]) -> Difference:
        masked = [(a + 0 * b, b + 0 * a) for a, b in pairs]  # NaN in either is NaN in both
        usable = [(a, b) for a, b in masked if not roc.lacks(*on(~np.isnan(a)))]
        if not usable:
            return Difference(undefined(NOBODY), undefined(NOBODY), undefined(NOBODY), 0)
        first, second = zip(*usable, strict=True)
        a, b = roc.areas(first, positive, patients), roc.areas(second, positive, patients)
        gap, n = roc.areas(first, positive, patients, minus=second), int((~np.isnan(first)).any(axis=0).sum())
        test = gap.test()
        difference = Statistic(gap.estimate, n, *score_interval(a, b, gap, most=n * len(usable)), se=test.se)
        return Difference(_area(a, n), _area(b, n), difference, len(usable), obuchowski_rockette=test)

    alone = {reader: rated(panel.votes, reader) for reader in panel.detailed}
    experts = [scores for reader, scores in alone.items() if panel.is_expert[reader]]
    readers = {
        panel.readers[reader].name: roc.auc(scores[~np.isnan(scores)], *on(~np.isnan(scores)))
        for reader, scores in alone.items()
    }
    models = {
        output.model.name: non_inferiority(
            {"auc": compare((output.score[cases], scores) for scores in experts)}, ["auc"], panel.study.margin
        )
        for output in outputs
    }
    kept = np.where(outputs[0].left_out[cases], np.nan, 0) if outputs else 0
    again = ((rated(panel.assisted, reader) + kept, scores) for reader, scores in alone.items())
    mean_reader = compare((scores, scores) for scores in experts).first
    return Ratings(readers, mean_reader, models, compare(again) if len(panel.assisted) else None)


def _area(mean: ReaderMean, cases: int) -> Statistic:
    test = mean.test()
    return Statistic(test.estimate, cases, max(test.low, 0), min(test.high, 1), se=test.se)
