"""How often a reader, a group's mean reader or a model gives the reference's answer."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from coverslip.stats.intervals import Array, Statistic, combine_independent, undefined
from coverslip.stats.panel import MISSING, Panel
from coverslip.stats.readers import Reads
from coverslip.stats.screening import USUAL_PREVALENCE, saved_time_statistic
from coverslip.stats.study import NOT_CLASSIFIABLE

MAX_ANSWERS_IN_DETAIL = 20
UNDEFINED_REASONS = {
    "accuracy": "no case has both an answer and a reference",
    "sensitivity": "there are no positive cases",
    "specificity": "there are no negative cases",
}


@dataclass(frozen=True)
class JudgedReads:
    """Reads, each with the code of its answer and of the reference that it is judged by."""

    panel: Panel
    reads: Reads
    answer: Array
    reference: Array

    def __len__(self) -> int:
        return len(self.answer)

    def __getitem__(self, which: Array | slice) -> "JudgedReads":
        return JudgedReads(self.panel, self.reads[which], self.answer[which], self.reference[which])

    @property
    def classified(self) -> Array:
        """A mask of the reads whose answer is other than "not classifiable"."""
        return self.answer != self.panel.unclassifiable

    def with_reference(self) -> "JudgedReads":
        """The reads whose case has a reference."""
        return self[self.reference != MISSING]

    def measures(self) -> list[str]:
        """The names of the measures that apply to the question."""
        return ["accuracy"] if self.panel.is_positive is None else ["sensitivity", "specificity", "accuracy"]

    def outcomes(self, measure: str) -> tuple[Array, Array]:
        """Which reads count towards a measure, and which of those are right. "Not classifiable" is never right."""
        is_positive = self.panel.is_positive
        if measure == "accuracy" or is_positive is None:
            return np.ones(len(self), bool), self.answer == self.reference
        truly_positive = is_positive[self.reference]
        counted = truly_positive if measure == "sensitivity" else ~truly_positive
        right = (is_positive[self.answer] == truly_positive) & self.classified
        return counted, right[counted]

    def rate(self, measure: str) -> Statistic:
        counted, right = self.outcomes(measure)
        return self.reads[counted].rate(right, otherwise=self.undefined_reason(measure))

    def undefined_reason(self, measure: str) -> str:
        """Why a measure is undefined if no read counts towards it."""
        return UNDEFINED_REASONS[measure if len(self) else "accuracy"]


@dataclass(frozen=True)
class Performance:
    """Figures leave "not classifiable" out. `counting_not_classifiable` repeats the main ones with it as an error.

    For several readers, shares are the mean reader's, and their intervals allow for other readers as well as cases.
    """

    confusion: dict[str, dict[str, int]]
    """Votes by the reference's answer and then the given one, without zeros."""
    not_classifiable: int
    accuracy: Statistic
    counting_not_classifiable: dict[str, Statistic]
    by_answer: dict[str, dict[str, Statistic]]
    """With more than two answers, the sensitivity and PPV of each."""
    sensitivity: Statistic | None = None
    specificity: Statistic | None = None
    balanced_accuracy: Statistic | None = None
    ppv: Statistic | None = None
    npv: Statistic | None = None
    odds_ratio: Statistic | None = None
    saved_time: Statistic | None = None


def measure_performance(judged: JudgedReads) -> Performance:
    panel = judged.panel
    everything = judged.with_reference()
    classified = everything[everything.classified]
    not_classifiable = len(everything) - len(classified)
    rates = {measure: classified.rate(measure) for measure in judged.measures()}
    strict_rates = rates
    if not_classifiable:
        strict_rates = {measure: everything.rate(measure) for measure in rates}
    performance = Performance(
        confusion=_confusion_matrix(everything),
        not_classifiable=not_classifiable,
        accuracy=rates["accuracy"],
        counting_not_classifiable=strict_rates,
        by_answer=_rates_by_answer(classified),
    )
    if panel.is_positive is None:
        return performance
    sensitivity = rates["sensitivity"]
    specificity = rates["specificity"]
    return replace(
        performance,
        sensitivity=sensitivity,
        specificity=specificity,
        balanced_accuracy=combine_independent(lambda first, second: (first + second) / 2, sensitivity, specificity),
        ppv=_predictive_value(classified, sensitivity, specificity, positive=True),
        npv=_predictive_value(classified, specificity, sensitivity, positive=False),
        odds_ratio=odds_ratio(sensitivity, specificity),
        saved_time=saved_time_statistic(sensitivity, specificity, panel.study.prevalence or USUAL_PREVALENCE),
    )


def odds_ratio(sensitivity: Statistic, specificity: Statistic) -> Statistic:
    """The diagnostic odds ratio. An empty cell leaves it undefined: there is no continuity correction."""
    empty_cells = {
        "no positive case was missed": sensitivity.estimate == 1,
        "there was no false alarm": specificity.estimate == 1,
        "no positive case was found": sensitivity.estimate == 0,
        "no negative case was cleared": specificity.estimate == 0,
    }
    if sensitivity.estimate is not None and specificity.estimate is not None:
        for reason, is_empty in empty_cells.items():
            if is_empty:
                return undefined(reason, sensitivity.n + specificity.n)
    return combine_independent(_log_odds_ratio, sensitivity, specificity, back=math.exp)


def _log_odds_ratio(sensitivity: Array, specificity: Array) -> Array:
    return scipy.special.logit(sensitivity) + scipy.special.logit(specificity)


def _predictive_value(judged: JudgedReads, recall: Statistic, other_recall: Statistic, *, positive: bool) -> Statistic:
    """The PPV, from sensitivity and specificity; or, unless `positive`, the NPV, from the two the other way round."""
    study = judged.panel.study
    is_positive = judged.panel.is_positive
    assert is_positive is not None
    if study.prevalence is None and study.balanced:
        return undefined("the sample was balanced by label and no prevalence was stated")
    called = judged[is_positive[judged.answer] == positive]
    if study.prevalence is None or not len(called):
        never_called = f"no case was called {'positive' if positive else 'negative'}"
        return called.reads.rate(is_positive[called.reference] == positive, otherwise=never_called)
    prior = study.prevalence if positive else 1 - study.prevalence

    def posterior_log_odds(own: Array, other: Array) -> Array:
        return scipy.special.logit(prior) + np.log(own) - np.log1p(-other)

    return combine_independent(posterior_log_odds, recall, other_recall, back=scipy.special.expit)


def _confusion_matrix(judged: JudgedReads) -> dict[str, dict[str, int]]:
    names = [*judged.panel.answers, NOT_CLASSIFIABLE]
    cells, counts = np.unique(judged.reference * len(names) + judged.answer, return_counts=True)
    matrix: dict[str, dict[str, int]] = {}
    for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
        reference, answer = divmod(cell, len(names))
        row = matrix.setdefault(names[reference], {})
        row[names[answer]] = count
    return matrix


def _rates_by_answer(judged: JudgedReads) -> dict[str, dict[str, Statistic]]:
    answers = judged.panel.answers
    if not 2 < len(answers) <= MAX_ANSWERS_IN_DETAIL:
        return {}
    right = judged.answer == judged.reference
    rates = {}
    for code, name in enumerate(answers):
        true = judged.reference == code
        given = judged.answer == code
        rates[name] = {
            "sensitivity": judged.reads[true].rate(right[true], otherwise="the reference never gives this answer"),
            "ppv": judged.reads[given].rate(right[given], otherwise="this answer was never given"),
        }
    return rates
