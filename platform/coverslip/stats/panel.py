"""A study, checked and turned into arrays of whole numbers."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np
import scipy

from coverslip.errors import CoverslipError
from coverslip.stats.intervals import Array
from coverslip.stats.readers import Reads
from coverslip.stats.study import BINARY, EXPERT, NOT_CLASSIFIABLE, Question, Reader, Study, Vote
from coverslip.wording import listed

MISSING = -1
"""The code of a missing answer. "Not classifiable" has the code after the last answer's."""
MAX_READERS_IN_DETAIL = 200
"""Pairs grow with the square of the readers, so of a crowd only the most active get figures of their own."""

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class VoteArrays:
    """One entry for each vote, sorted by reader and case. Unknown `seconds` are NaN."""

    case: Array
    reader: Array
    answer: Array
    seconds: Array

    def __len__(self) -> int:
        return len(self.case)

    def __getitem__(self, which: Array | slice) -> "VoteArrays":
        return VoteArrays(self.case[which], self.reader[which], self.answer[which], self.seconds[which])

    def span(self, reader: int) -> slice:
        """Where one reader's votes are."""
        start, stop = np.searchsorted(self.reader, [reader, reader + 1])
        return slice(start, stop)

    def by_reader(self, reader: int) -> "VoteArrays":
        return self[self.span(reader)]

    def find(self, others: "VoteArrays") -> Array:
        """For each of the `others`, the index of the same reader's vote on the same case here, or `MISSING`."""
        keys = np.append(self._sort_keys(), 1 << 62)  # the last key keeps every search inside the array
        wanted = others._sort_keys()
        indices = np.searchsorted(keys, wanted)
        return np.where(keys[indices] == wanted, indices, MISSING)

    def _sort_keys(self) -> Array:
        return (self.reader << 32) + self.case


class Panel:
    """A checked study in which cases, readers and answers are codes: indices into the lists of those names."""

    def __init__(self, study: Study) -> None:
        _check(study)
        self.study = study
        self.question = study.question

        self.answers = list(self.question.answers)
        self.unclassifiable = len(self.answers)
        """The code of "not classifiable"."""
        self._answer_codes = _enumerate_distinct([*self.answers, NOT_CLASSIFIABLE])
        self.is_ordered = np.array([answer not in self.question.unordered for answer in self.answers], bool)
        self.values = np.array(self.question.values or self.is_ordered.cumsum(), float)
        self.is_positive = self._positive_answers()
        """For each answer and for "not classifiable"; None if the question has no positive answer."""
        self.endpoint = self._endpoint_measures()

        all_votes = [*study.votes, *study.assisted]
        self._case_codes = _enumerate_distinct(chain(study.cases, (vote.case for vote in all_votes)))
        self.cases = list(self._case_codes)
        listed_readers = {reader.name: reader for reader in study.readers}
        self._reader_codes = _enumerate_distinct(chain(listed_readers, (vote.reader for vote in all_votes)))
        self.readers = [listed_readers.get(name) or Reader(name) for name in self._reader_codes]
        self.is_expert = self._group_members(EXPERT)
        group_names = dict.fromkeys(reader.group for reader in self.readers)
        self.groups = {group: self._group_members(group) for group in group_names}
        """For each group, a mask of the readers."""

        self.votes = self._encode_votes(study.votes)
        self.assisted = self._encode_votes(study.assisted)
        self.truth = self.encode_by_case(study.truth, BINARY if self.question.rating else self.answers)
        self.patients = self._encode_patients()

        self.vote_counts = np.bincount(self.votes.reader, minlength=len(self.readers))
        self.voters = int(np.count_nonzero(self.vote_counts))
        """How many of the readers voted in the first arm."""
        most_active = np.argsort(-self.vote_counts, kind="stable")[:MAX_READERS_IN_DETAIL]
        self.detailed_readers: list[int] = sorted(most_active.tolist())
        """The readers who get figures of their own."""

    def encode_by_case(self, answers: Mapping[str, str], allowed: Sequence[str]) -> Array:
        """For each case, the index of its answer among the `allowed`, or `MISSING`. Other cases are passed over."""
        codes = _enumerate_distinct(allowed)
        encoded = np.full(len(self.cases), MISSING)
        for case, answer in answers.items():
            if answer not in codes:
                raise CoverslipError(f"Case {case}: '{answer}' is not one of: {listed(allowed, 12)}.")
            if case in self._case_codes:
                encoded[self._case_codes[case]] = codes[answer]
        return encoded

    def answers_by_case(self, votes: VoteArrays) -> Array:
        """One reader's votes as a code for each case, `MISSING` where she gave none."""
        answers = np.full(len(self.cases), MISSING)
        answers[votes.case] = votes.answer
        return answers

    def classified(self, votes: VoteArrays) -> VoteArrays:
        """The votes other than "not classifiable"."""
        return votes[votes.answer != self.unclassifiable]

    def counts(self, votes: VoteArrays) -> "scipy.sparse.csr_array":
        """How often each case got each answer, and in the last column "not classifiable"."""
        shape = (len(self.cases), len(self.answers) + 1)
        return scipy.sparse.csr_array((np.ones(len(votes)), (votes.case, votes.answer)), shape=shape)

    def reference_is_positive(self, codes: Array) -> Array:
        """Which codes of the truth or the consensus are positive. The truth of ratings is one of `BINARY`."""
        if self.question.rating or self.is_positive is None:
            return codes == 1
        return self.is_positive[codes]

    def patient_codes(self, cases: Array) -> Array | None:
        """The patient of each of the cases, or None if no patient has two cases."""
        return None if self.patients is None else self.patients[cases]

    def reads(self, votes: VoteArrays) -> Reads:
        return Reads(votes.reader, votes.case, self.patient_codes(votes.case))

    def _positive_answers(self) -> Array | None:
        if self.question.positive is None:
            return None
        codes = np.arange(len(self.answers))
        positive_code = self._answer_codes[self.question.positive]
        if self.question.scale == "ordinal" and self.is_ordered[positive_code]:
            is_positive = (codes >= positive_code) & self.is_ordered
        else:
            is_positive = codes == positive_code
        return np.append(is_positive, False)

    def _endpoint_measures(self) -> list[str]:
        if self.is_positive is None:
            return ["accuracy"]
        if self.study.endpoint == "both":
            return ["sensitivity", "specificity"]
        return [str(self.study.endpoint)]

    def _group_members(self, group: str) -> Array:
        return np.array([reader.group == group for reader in self.readers], bool)

    def _encode_votes(self, votes: Sequence[Vote]) -> VoteArrays:
        try:
            answer = np.array([self._answer_codes[vote.answer] for vote in votes], np.int32)
        except KeyError:
            wrong = next(vote for vote in votes if vote.answer not in self._answer_codes)
            raise CoverslipError(
                f"{wrong.reader} on case {wrong.case}: '{wrong.answer}' is not one of: {listed(self.answers, 12)}."
            ) from None
        case = np.array([self._case_codes[vote.case] for vote in votes], np.int64)
        reader = np.array([self._reader_codes[vote.reader] for vote in votes], np.int64)
        seconds = np.array([vote.seconds for vote in votes], float)
        order = np.lexsort((case, reader))
        encoded = VoteArrays(case, reader, answer, seconds)[order]
        repeated = (np.diff(encoded.case) == 0) & (np.diff(encoded.reader) == 0)
        if repeated.any():
            duplicate = votes[order[repeated.argmax()]]
            raise CoverslipError(f"{duplicate.reader} voted twice on case {duplicate.case}.")
        return encoded

    def _encode_patients(self) -> Array | None:
        """A number for each case's patient, or None if no patient has two cases."""
        if not self.study.patients:
            return None
        # A case without a patient's name counts as a patient of its own.
        names = [self.study.patients.get(case) or index for index, case in enumerate(self.cases)]
        codes = _enumerate_distinct(names)
        if len(codes) == len(names):
            return None
        return np.array([codes[name] for name in names])


def _enumerate_distinct(names: Iterable[Name]) -> dict[Name, int]:
    """A code for each distinct name, counting from 0 in the order in which they first appear."""
    return {name: code for code, name in enumerate(dict.fromkeys(names))}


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
