"""How often a reader, a group's mean reader or a model gives the reference's answer."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy

from coverslip.stats.intervals import Array, Statistic, combine, undefined
from coverslip.stats.panel import NONE, Panel
from coverslip.stats.readers import Reads
from coverslip.stats.screening import USUAL_PREVALENCE, saved_time_of
from coverslip.stats.study import NOT_CLASSIFIABLE

MOST_ANSWERS_IN_DETAIL = 20
LACKING = {
    "accuracy": "no case has both an answer and a reference",
    "sensitivity": "there are no positive cases",
    "specificity": "there are no negative cases",
}


@dataclass(frozen=True)
class Marked:
    """Reads, each with the code of its answer and of the reference that it is judged by."""

    panel: Panel
    reads: Reads
    answer: Array
    reference: Array

    def __getitem__(self, which: Array | slice) -> "Marked":
        return Marked(self.panel, self.reads[which], self.answer[which], self.reference[which])

    @property
    def classified(self) -> Array:
        return self.answer != self.panel.unclassifiable

    def with_reference(self) -> "Marked":
        return self[self.reference != NONE]

    def measures(self) -> list[str]:
        return ["accuracy"] if self.panel.is_positive is None else ["sensitivity", "specificity", "accuracy"]

    def outcomes(self, measure: str) -> tuple[Array, Array]:
        """Which reads count towards a measure, and which of those are right. "Not classifiable" is never right."""
        is_positive = self.panel.is_positive
        if measure == "accuracy" or is_positive is None:
            return np.ones(len(self.answer), bool), self.answer == self.reference
        counted = is_positive[self.reference] == (measure == "sensitivity")
        return counted, ((is_positive[self.answer] == is_positive[self.reference]) & self.classified)[counted]

    def rate(self, measure: str) -> Statistic:
        counted, right = self.outcomes(measure)
        return self.reads[counted].rate(right, otherwise=LACKING[measure if len(counted) else "accuracy"])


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


def performance(marked: Marked) -> Performance:
    everything = marked.with_reference()
    given, panel = everything[everything.classified], marked.panel
    unclassified = len(everything.answer) - len(given.answer)
    rates = {measure: given.rate(measure) for measure in marked.measures()}
    strict = {measure: everything.rate(measure) for measure in rates} if unclassified else rates
    found = Performance(_confusion(everything), unclassified, rates["accuracy"], strict, _by_answer(given))
    if panel.is_positive is None:
        return found
    sensitivity, specificity = rates["sensitivity"], rates["specificity"]
    ppv, npv = _predictive_values(given, panel.is_positive, sensitivity, specificity)
    return replace(
        found,
        sensitivity=sensitivity,
        specificity=specificity,
        balanced_accuracy=combine(lambda first, second: (first + second) / 2, sensitivity, specificity),
        ppv=ppv,
        npv=npv,
        odds_ratio=odds_ratio(sensitivity, specificity),
        saved_time=saved_time_of(sensitivity, specificity, panel.study.prevalence or USUAL_PREVALENCE),
    )


def odds_ratio(sensitivity: Statistic, specificity: Statistic) -> Statistic:
    """The diagnostic odds ratio. An empty cell leaves it undefined: no half case is made up."""
    empty = {
        "no positive case was missed": sensitivity.estimate == 1,
        "there was no false alarm": specificity.estimate == 1,
        "no positive case was found": sensitivity.estimate == 0,
        "no negative case was cleared": specificity.estimate == 0,
    }
    if any(empty.values()) and None not in (sensitivity.estimate, specificity.estimate):
        return undefined(max(empty, key=empty.__getitem__), sensitivity.n + specificity.n)
    return combine(
        lambda a, b: scipy.special.logit(a) + scipy.special.logit(b), sensitivity, specificity, back=math.exp
    )


def _predictive_values(
    given: Marked, is_positive: Array, sensitivity: Statistic, specificity: Statistic
) -> list[Statistic]:
    study, found = given.panel.study, []
    for side, own, other in ((True, sensitivity, specificity), (False, specificity, sensitivity)):
        called = given[is_positive[given.answer] == side]
        never = f"no case was called {'positive' if side else 'negative'}"
        if study.prevalence is None and study.balanced:
            found.append(undefined("the sample was balanced by label and no prevalence was stated"))
        elif study.prevalence is None or not len(called.answer):
            found.append(called.reads.rate(is_positive[called.reference] == side, otherwise=never))
        else:
            found.append(_at_prevalence(own, other, study.prevalence if side else 1 - study.prevalence))
    return found


def _at_prevalence(own: Statistic, other: Statistic, share: float) -> Statistic:
    """Bayes' rule for an answer that is true of `share` of cases, given how often it and the other are recognised."""
    return combine(
        lambda a, b: scipy.special.logit(share) + np.log(a) - np.log1p(-b), own, other, back=scipy.special.expit
    )


def _confusion(marked: Marked) -> dict[str, dict[str, int]]:
    names = [*marked.panel.answers, NOT_CLASSIFIABLE]
    cells, counts = np.unique(marked.reference * len(names) + marked.answer, return_counts=True)
    table: dict[str, dict[str, int]] = {}
    for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
        table.setdefault(names[cell // len(names)], {})[names[cell % len(names)]] = count
    return table


def _by_answer(given: Marked) -> dict[str, dict[str, Statistic]]:
    answers, right = given.panel.answers, given.answer == given.reference
    if not 2 < len(answers) <= MOST_ANSWERS_IN_DETAIL:
        return {}

    def rate(among: Array, otherwise: str) -> Statistic:
        return given.reads[among].rate(right[among], otherwise=otherwise)

    return {
        name: {
            "sensitivity": rate(given.reference == code, "the reference never gives this answer"),
            "ppv": rate(given.answer == code, "this answer was never given"),
        }
        for code, name in enumerate(answers)
    }
