"""A study, checked and turned into arrays of whole numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from coverslip.errors import CoverslipError
from coverslip.stats.intervals import Array
from coverslip.stats.readers import Reads
from coverslip.stats.study import BINARY, EXPERT, NOT_CLASSIFIABLE, Question, Reader, Study, Vote
from coverslip.wording import listed

NONE = -1
"""The code of a missing answer. "Not classifiable" has the code after the last answer's."""
MOST_READERS_IN_DETAIL = 200
"""Pairs grow with the square of the readers, so of a crowd only the most active get figures of their own."""


@dataclass(frozen=True)
class Votes:
    """One entry for each vote, sorted by reader and case. Unknown `seconds` are NaN."""

    case: Array
    reader: Array
    answer: Array
    seconds: Array

    def __len__(self) -> int:
        return len(self.case)

    def __getitem__(self, which: Array | slice) -> "Votes":
        return Votes(self.case[which], self.reader[which], self.answer[which], self.seconds[which])

    def span(self, reader: int) -> slice:
        return slice(*np.searchsorted(self.reader, [reader, reader + 1]))

    def find(self, others: "Votes") -> Array:
        """For each of the `others`, where the same reader's vote on the same case is here, or `NONE`."""
        own, wanted = (np.append((each.reader << 32) + each.case, 1 << 62) for each in (self, others))
        found = np.searchsorted(own, wanted[:-1])
        return np.where(own[found] == wanted[:-1], found, NONE)


class Panel:
    def __init__(self, study: Study) -> None:
        _check(study)
        self.study, self.question = study, study.question
        self.answers = list(self.question.answers)
        self.unclassifiable = len(self.answers)
        self._answer_codes = _codes([*self.answers, NOT_CLASSIFIABLE])
        arms = (study.votes, study.assisted)
        self._case_codes = _codes(study.cases, *((vote.case for vote in arm) for arm in arms))
        listed_readers = {reader.name: reader for reader in study.readers}
        self._reader_codes = _codes(listed_readers, *((vote.reader for vote in arm) for arm in arms))
        self.cases = list(self._case_codes)
        self.readers = [listed_readers.get(name) or Reader(name) for name in self._reader_codes]
        self.is_expert = np.array([reader.group == EXPERT for reader in self.readers], bool)
        self.votes, self.assisted = map(self._votes, arms)
        self.truth = self.by_case(study.truth, BINARY if self.question.rating else self.answers)
        self.patients = self._patients()

        codes = np.arange(len(self.answers))
        self.is_ordered = np.array([answer not in self.question.unordered for answer in self.answers], bool)
        self.values = np.array(self.question.values or self.is_ordered.cumsum(), float)
        self.is_positive: Array | None = None
        """For each answer and for "not classifiable"; None if the question has no positive answer."""
        if self.question.positive is not None:
            first = self._answer_codes[self.question.positive]
            and_above = self.question.scale == "ordinal" and self.is_ordered[first]
            self.is_positive = np.append((codes >= first) & self.is_ordered if and_above else codes == first, False)

        names = [reader.group for reader in self.readers]
        self.groups = {group: np.array([name == group for name in names]) for group in dict.fromkeys(names)}
        self.endpoint = ["sensitivity", "specificity"] if study.endpoint == "both" else [str(study.endpoint)]
        if self.is_positive is None:
            self.endpoint = ["accuracy"]

        self.vote_counts = np.bincount(self.votes.reader, minlength=len(self.readers))
        self.detailed: list[int] = sorted(
            np.argsort(-self.vote_counts, kind="stable")[:MOST_READERS_IN_DETAIL].tolist()
        )

    def by_case(self, answers: Mapping[str, str], allowed: Sequence[str]) -> Array:
        """The code for each case. Entries for other cases are passed over."""
        codes = _codes(allowed)
        for case, answer in answers.items():
            if answer not in codes:
                raise CoverslipError(f"Case {case}: '{answer}' is not one of: {listed(allowed, 12)}.")
        return np.array([codes[answers[case]] if case in answers else NONE for case in self.cases], int)

    def classified(self, votes: Votes) -> Votes:
        return votes[votes.answer != self.unclassifiable]

    def counts(self, votes: Votes) -> "scipy.sparse.csr_array":
        """How often each case got each answer, and in the last column "not classifiable"."""
        shape = (len(self.cases), len(self.answers) + 1)
        return scipy.sparse.csr_array((np.ones(len(votes)), (votes.case, votes.answer)), shape=shape)

    def reference_is_positive(self, codes: Array) -> Array:
        """For codes of the truth or the consensus. The truth of ratings is one of `BINARY`."""
        return codes == 1 if self.question.rating or self.is_positive is None else self.is_positive[codes]

    def patients_of(self, cases: Array) -> Array | None:
        return None if self.patients is None else self.patients[cases]

    def reads(self, votes: Votes) -> Reads:
        return Reads(votes.reader, votes.case, self.patients_of(votes.case))

    def _votes(self, votes: Sequence[Vote]) -> Votes:
        try:
            answer = np.array([self._answer_codes[vote.answer] for vote in votes], np.int32)
        except KeyError:
            wrong = next(vote for vote in votes if vote.answer not in self._answer_codes)
            raise CoverslipError(
                f"{wrong.reader} on case {wrong.case}: '{wrong.answer}' is not one of: {listed(self.answers, 12)}."
            ) from None
        case = np.array([self._case_codes[vote.case] for vote in votes], np.int64)
        reader = np.array([self._reader_codes[vote.reader] for vote in votes], np.int64)
        order = np.lexsort((case, reader))
        coded = Votes(case, reader, answer, np.array([vote.seconds for vote in votes], float))[order]
        if (repeated := (np.diff(coded.case) == 0) & (np.diff(coded.reader) == 0)).any():
            twice = votes[order[repeated.argmax()]]
            raise CoverslipError(f"{twice.reader} voted twice on case {twice.case}.")
        return coded

    def _patients(self) -> Array | None:
        """A number for each case's patient, or None if no patient has two cases."""
        if not self.study.patients:
            return None
        names = [self.study.patients.get(case) or index for index, case in enumerate(self.cases)]
        codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
        return np.array([codes[name] for name in names]) if len(codes) < len(names) else None


def _codes(*groups: Iterable[str]) -> dict[str, int]:
    names: dict[str, None] = {}
    for group in groups:
        names |= dict.fromkeys(group)
    return {name: code for code, name in enumerate(names)}


def _check(study: Study) -> None:
    question = study.question
    _check_question(question)
    if study.consensus == "median" and question.scale == "nominal" and len(question.answers) > 2:
        raise CoverslipError("Answers without an order have no median. Use the majority, or an ordinal scale.")
    if not 0 <= study.margin < 1:
        raise CoverslipError("The margin is a share from 0 to below 1, such as 0.05 for five points.")
    if study.prevalence is not None and not 0 < study.prevalence < 1:
        raise CoverslipError("The prevalence is a share between 0 and 1, such as 0.1.")
    for model in study.models:
        if not all(map(math.isfinite, [*model.scores.values(), model.threshold or 0])):
            raise CoverslipError(f"The scores and the threshold of {model.name} must be finite numbers.")


def _check_question(question: Question) -> None:
    answers = [*question.answers, NOT_CLASSIFIABLE]
    if len(set(answers)) < len(answers):
        raise CoverslipError(f"The answers must differ from each other and from '{NOT_CLASSIFIABLE}'.")
    if question.scale == "binary" and len(question.answers) != 2:
        raise CoverslipError(f"A binary question has two answers, not: {listed(question.answers, 12)}.")
    for answer in (question.positive, *question.unordered):
        if answer is not None and answer not in question.answers:
            raise CoverslipError(f"'{answer}' is not one of the answers: {listed(question.answers, 12)}.")
    if question.values and len(question.values) != len(question.answers):
        raise CoverslipError("Each answer needs one value.")
    if question.rating and (question.scale != "ordinal" or question.unordered):
        raise CoverslipError("Ratings need an ordinal scale on which all answers are ordered.")
