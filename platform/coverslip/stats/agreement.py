"""How far the readers of a study agree: all of them, on each answer, and two by two."""

from dataclasses import dataclass, fields, replace

import numpy as np

from coverslip.stats import coefficients
from coverslip.stats.coefficients import cohen_kappa, distances, fleiss_kappa, gwet_ac, krippendorff_alpha
from coverslip.stats.intervals import Array, Statistic, proportion, undefined
from coverslip.stats.panel import MISSING, Panel, VoteArrays


@dataclass(frozen=True)
class Agreement:
    """The agreement of several readers together.

    The last two figures are for ordinal questions. They and the ordinal alpha rest on the ordered answers alone.
    """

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
    """The agreement of two readers, or of a model and a reader. Weighted kappas are for ordinal questions."""

    a: str
    b: str
    agreement: Statistic
    kappa: Statistic
    linear: Statistic | None = None
    quadratic: Statistic | None = None


def overall_agreement(panel: Panel, votes: VoteArrays) -> Agreement:
    patients = panel.patients
    all_counts = panel.counts(votes)
    counts = all_counts[:, :-1]
    has_unclassified = all_counts.sum() > counts.sum()
    agreement = Agreement(
        percent_agreement=coefficients.percent_agreement(counts, patients),
        unanimous=coefficients.unanimous(counts, patients),
        fleiss_kappa=fleiss_kappa(counts, patients),
        krippendorff_alpha=krippendorff_alpha(counts, patients),
        gwet_ac1=gwet_ac(counts, patients),
        fleiss_kappa_with_not_classifiable=fleiss_kappa(all_counts, patients) if has_unclassified else None,
    )
    if panel.question.scale == "ordinal":
        graded = counts[:, np.flatnonzero(panel.is_ordered)]
        values = panel.values[panel.is_ordered]
        agreement = replace(
            agreement,
            krippendorff_alpha=krippendorff_alpha(graded, patients, level="ordinal"),
            gwet_ac2=gwet_ac(graded, patients, distances(values, 2)),
            krippendorff_alpha_interval=krippendorff_alpha(graded, patients, level="interval", values=values),
        )
    if len(votes) and votes.reader[0] == votes.reader[-1]:
        applicable = [field.name for field in fields(agreement) if getattr(agreement, field.name)]
        return replace(agreement, **dict.fromkeys(applicable, undefined("only one reader voted")))
    return agreement


def agreement_by_answer(panel: Panel) -> dict[str, AnswerAgreement]:
    votes = panel.classified(panel.votes)
    totals = np.bincount(votes.case, minlength=len(panel.cases))
    by_answer = {}
    for code, name in enumerate(panel.answers):
        given = np.bincount(votes.case[votes.answer == code], minlength=len(panel.cases))
        by_answer[name] = _one_against_rest(given, totals - given, panel.patients)
    return by_answer


def _one_against_rest(given: Array, rest: Array, patients: Array | None) -> AnswerAgreement:
    """From each case's number of votes for one answer and for all others."""
    if not given.any():
        unused = undefined("nobody gave it")
        return AnswerAgreement(0, unused, unused, unused)
    counts = np.column_stack([given, rest])
    return AnswerAgreement(
        votes=int(given.sum()),
        percent_agreement=coefficients.percent_agreement(counts, patients),
        fleiss_kappa=fleiss_kappa(counts, patients),
        gwet_ac1=gwet_ac(counts, patients),
    )


class PairwiseAgreement:
    """Compares one set of answers by case, a reader's or a model's, with readers."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        votes = panel.classified(panel.votes)
        self._votes = {reader: votes.by_reader(reader) for reader in panel.detailed_readers}
        self._plain_distances = distances(np.arange(len(panel.answers)), 0)
        self._weighted_distances = []
        if panel.question.scale == "ordinal":
            # Unordered answers take the first grade's value, so that they do not stretch the scale.
            first_grade = panel.values[panel.is_ordered][:1].sum()
            values = np.where(panel.is_ordered, panel.values, first_grade)
            self._weighted_distances = [distances(values, 1), distances(values, 2)]

    def reader_pairs(self) -> list[Pair]:
        panel = self.panel
        pairs = []
        for position, reader in enumerate(panel.detailed_readers):
            answers = panel.answers_by_case(self._votes[reader])
            for other in panel.detailed_readers[position + 1 :]:
                pairs.append(self.compare(panel.readers[reader].name, answers, other))
        return pairs

    def compare(self, name: str, answers: Array, reader: int) -> Pair:
        """The agreement of `answers`, a code for each case, with a reader, on the cases that both classified."""
        panel = self.panel
        votes = self._votes[reader]
        first = answers[votes.case]
        common = np.flatnonzero((first != MISSING) & (first != panel.unclassifiable))
        first = first[common]
        second = votes.answer[common]
        cases = votes.case[common]
        kappa = cohen_kappa(first, second, self._plain_distances, panel.patient_codes(cases))
        if panel.patients is None or not len(cases):
            same = proportion(int((first == second).sum()), len(cases), otherwise="they classified no case in common")
        else:
            same = panel.reads(votes[common]).rate(first == second, otherwise="")
        weighted_kappas = []
        for apart in self._weighted_distances:
            graded = panel.is_ordered[first] & panel.is_ordered[second]
            patients = panel.patient_codes(cases[graded])
            weighted_kappas.append(cohen_kappa(first[graded], second[graded], apart, patients))
        return Pair(name, panel.readers[reader].name, same, kappa, *weighted_kappas)
