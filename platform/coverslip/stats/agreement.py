"""How far the readers of a study agree: all of them, on each answer, and two by two."""

from dataclasses import dataclass, fields, replace

import numpy as np

from coverslip.stats import coefficients
from coverslip.stats.coefficients import cohen_kappa, distances, fleiss_kappa, gwet_ac, krippendorff_alpha
from coverslip.stats.intervals import Array, Statistic, proportion, undefined
from coverslip.stats.panel import NONE, Panel, Votes


@dataclass(frozen=True)
class Agreement:
    """The last two are for ordinal questions. They and the ordinal alpha rest on the ordered answers alone."""

    percent_agreement: Statistic
    unanimous: Statistic
    fleiss_kappa: Statistic
    krippendorff_alpha: Statistic
    gwet_ac1: Statistic
    fleiss_kappa_with_not_classifiable: Statistic | None = None
    """There it is an answer like the others. Everywhere else it is a missing vote."""
    gwet_ac2: Statistic | None = None
    krippendorff_alpha_interval: Statistic | None = None


@dataclass(frozen=True)
class AnswerAgreement:
    """One answer against all the others."""

    votes: int
    percent_agreement: Statistic
    fleiss_kappa: Statistic
    gwet_ac1: Statistic


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    agreement: Statistic
    kappa: Statistic
    linear: Statistic | None = None
    quadratic: Statistic | None = None


def overall(panel: Panel, votes: Votes) -> Agreement:
    everything, patients = panel.counts(votes), panel.patients
    counts = everything[:, :-1]
    found = Agreement(
        coefficients.percent_agreement(counts, patients),
        coefficients.unanimous(counts, patients),
        fleiss_kappa(counts, patients),
        krippendorff_alpha(counts, patients),
        gwet_ac(counts, patients),
        fleiss_kappa(everything, patients) if everything.sum() > counts.sum() else None,
    )
    if panel.question.scale == "ordinal":
        graded, values = counts[:, np.flatnonzero(panel.is_ordered)], panel.values[panel.is_ordered]
        found = replace(
            found,
            krippendorff_alpha=krippendorff_alpha(graded, patients, level="ordinal"),
            gwet_ac2=gwet_ac(graded, patients, distances(values, 2)),
            krippendorff_alpha_interval=krippendorff_alpha(graded, patients, level="interval", values=values),
        )
    if len(votes) and votes.reader[0] == votes.reader[-1]:
        alone = undefined("only one reader voted")
        return replace(found, **{field.name: alone for field in fields(found) if getattr(found, field.name)})
    return found


def by_answer(panel: Panel) -> dict[str, AnswerAgreement]:
    votes, found = panel.classified(panel.votes), {}
    totals = np.bincount(votes.case, minlength=len(panel.cases))
    for code, name in enumerate(panel.answers):
        given = np.bincount(votes.case[votes.answer == code], minlength=len(panel.cases))
        counts = np.column_stack([given, totals - given])
        measures = (coefficients.percent_agreement, fleiss_kappa, gwet_ac)
        figures = [each(counts, panel.patients) if given.any() else undefined("nobody gave it") for each in measures]
        found[name] = AnswerAgreement(int(given.sum()), *figures)
    return found


class Pairs:
    """Compares one set of answers by case, a reader's or a model's, with readers."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        votes = panel.classified(panel.votes)
        self._votes = {reader: votes[votes.span(reader)] for reader in panel.detailed}
        self._plain = distances(np.arange(len(panel.answers)), 0)
        ordered = np.where(panel.is_ordered, panel.values, panel.values[panel.is_ordered][:1].sum())
        self._weighted = [distances(ordered, power) for power in (1, 2)] if panel.question.scale == "ordinal" else []

    def of_readers(self) -> list[Pair]:
        pairs = []
        for position, reader in enumerate(self.panel.detailed):
            answers = np.full(len(self.panel.cases), NONE)
            answers[self._votes[reader].case] = self._votes[reader].answer
            name = self.panel.readers[reader].name
            pairs += [self.compare(name, answers, other) for other in self.panel.detailed[position + 1 :]]
        return pairs

    def compare(self, name: str, answers: Array, reader: int) -> Pair:
        panel, votes = self.panel, self._votes[reader]
        first = answers[votes.case]
        common = np.flatnonzero((first != NONE) & (first != panel.unclassifiable))
        first, second, cases = first[common], votes.answer[common], votes.case[common]
        kappa = cohen_kappa(first, second, self._plain, panel.patients_of(cases))
        if panel.patients is None or not len(cases):
            same = proportion(int((first == second).sum()), len(cases), otherwise="they classified no case in common")
        else:
            same = panel.reads(votes[common]).rate(first == second, otherwise="")
        weighted = []
        for apart in self._weighted:
            graded = panel.is_ordered[first] & panel.is_ordered[second]
            weighted.append(cohen_kappa(first[graded], second[graded], apart, panel.patients_of(cases[graded])))
        return Pair(name, panel.readers[reader].name, same, kappa, *weighted)
