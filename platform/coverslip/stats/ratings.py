"""Studies in which readers rate how likely a case is positive, so that each reader has a ROC curve of her own."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coverslip.stats import roc
from coverslip.stats.comparison import Difference, NonInferiority, non_inferiority
from coverslip.stats.estimates import TINY, wilson
from coverslip.stats.intervals import Array, Statistic, undefined
from coverslip.stats.model_performance import ModelOutput
from coverslip.stats.panel import MISSING, Panel, VoteArrays
from coverslip.stats.readers import ReaderMean, score_interval

TOO_FEW_RATINGS = undefined("no reader rated two positive and two negative cases")


@dataclass(frozen=True)
class Ratings:
    """Areas under ROC curves."""

    readers: dict[str, Statistic]
    mean_reader: Statistic
    models: dict[str, NonInferiority]
    assisted: Difference | None


def evaluate_ratings(panel: Panel, outputs: list[ModelOutput]) -> Ratings:
    cases = _CasesWithTruth(panel)
    unassisted = {reader: cases.ratings(panel.votes, reader) for reader in panel.detailed_readers}
    experts = [ratings for reader, ratings in unassisted.items() if panel.is_expert[reader]]
    models = {}
    for output in outputs:
        scores = output.score[cases.codes]
        difference = cases.compare_areas((scores, ratings) for ratings in experts)
        models[output.model.name] = non_inferiority({"auc": difference}, ["auc"], panel.study.margin)
    return Ratings(
        readers={panel.readers[reader].name: cases.area(ratings) for reader, ratings in unassisted.items()},
        mean_reader=cases.compare_areas(zip(experts, experts, strict=True)).first,
        models=models,
        assisted=_compare_arms(cases, unassisted, outputs) if len(panel.assisted) else None,
    )


class _CasesWithTruth:
    """The cases that ROC curves rest on. Ratings and scores have a number for each of them, NaN if it is unrated."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.codes = np.flatnonzero(panel.truth != MISSING)
        self._positive = panel.reference_is_positive(panel.truth[self.codes])
        self._patients = panel.patient_codes(self.codes)

    def ratings(self, votes: VoteArrays, reader: int) -> Array:
        classified = self.panel.classified(votes.by_reader(reader))
        answers = self.panel.answers_by_case(classified)[self.codes]
        return np.where(answers == MISSING, np.nan, answers)

    def area(self, ratings: Array) -> Statistic:
        rated = ~np.isnan(ratings)
        return roc.auc(ratings[rated], self._positive[rated], self.panel.patient_codes(self.codes[rated]))

    def compare_areas(self, pairs: Iterable[tuple[Array, Array]]) -> Difference:
        """The mean area of the pairs' first ratings minus that of their second, on the cases that both rated."""
        firsts = []
        seconds = []
        for first, second in pairs:
            rated = ~np.isnan(first) & ~np.isnan(second)
            if not roc.lacks(self._positive[rated], self.panel.patient_codes(self.codes[rated])):
                firsts.append(np.where(rated, first, np.nan))
                seconds.append(np.where(rated, second, np.nan))
        if not firsts:
            return Difference(TOO_FEW_RATINGS, TOO_FEW_RATINGS, TOO_FEW_RATINGS, readers=0)
        first_mean = roc.areas(firsts, self._positive, self._patients)
        second_mean = roc.areas(seconds, self._positive, self._patients)
        gap = roc.areas(firsts, self._positive, self._patients, minus=seconds)
        compared = (~np.isnan(firsts)).any(axis=0)
        n = int(compared.sum())
        test = gap.test()
        low, high = score_interval(first_mean, second_mean, gap, most=n * len(firsts))
        return Difference(
            first=_mean_area(first_mean, n),
            second=_mean_area(second_mean, n),
            difference=Statistic(gap.estimate, n, low, high, se=test.se),
            readers=len(firsts),
            units=n if self._patients is None else len(np.unique(self._patients[compared])),
            obuchowski_rockette=test,
        )


def _compare_arms(cases: _CasesWithTruth, unassisted: dict[int, Array], outputs: list[ModelOutput]) -> Difference:
    """With help minus without, leaving out the cases that the first model learnt from."""
    pairs = []
    for reader, ratings in unassisted.items():
        assisted = cases.ratings(cases.panel.assisted, reader)
        if outputs:
            assisted[outputs[0].left_out[cases.codes]] = np.nan
        pairs.append((assisted, ratings))
    return cases.compare_areas(pairs)


def _mean_area(mean: ReaderMean, cases: int) -> Statistic:
    test = mean.test()
    low = max(test.low, 0)
    high = min(test.high, 1)
    if test.se < TINY:  # as when no reader errs, which so few cases do not make certain
        low, high = map(float, wilson(test.estimate, mean.units))
    return Statistic(test.estimate, cases, low, high, se=test.se)
