"""Finds a supposed reader whose answers were worked out from the others': their sum, mean, majority and so on.

A true reader may follow such a rule by chance. So the evidence is how often she would have broken it, had she done so
at the rate of the other readers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from coverslip.stats.consensus import median, plurality
from coverslip.stats.intervals import Array
from coverslip.stats.vote_table import VoteColumns

MAX_CELLS = 2_000_000
MAX_CASES = 10_000
MAX_ANSWERS = 400
MAX_TRAILING_COLUMNS = 3
"""A derived column may be followed by so many more, from which it was not worked out."""
MIN_COVERAGE = 0.9
EVIDENCE_IF_LAST = 3.0
"""People add such columns on the right. Elsewhere the bar is higher, and rises with the number of readers."""
LEAST_EVIDENCE = 1.0
"""Enough for a note, and for a question about a name that is unlike all others."""
EVIDENCE_PER_SLIP = 15
"""A consensus that was typed by hand may have slips."""


@dataclass(frozen=True)
class Derivation:
    reader: int
    description: str
    """It ends the sentence "NAME ..."."""
    is_convincing: bool


@dataclass(frozen=True)
class _Others:
    """Rows of a case and an answer: how often the other readers gave each answer, and the code of her own."""

    counts: Array
    own: Array
    values: Array

    def is_among(self, winners: Array) -> Array:
        return winners[np.arange(len(self.own)), self.own]

    def is_near(self, numbers: Array, tolerance: float = 1e-6) -> Array:
        return abs(self.values[self.own] - numbers) <= tolerance

    @property
    def sum(self) -> Array:
        return self.counts @ self.values

    @property
    def mean(self) -> Array:
        return self.sum / np.maximum(self.counts.sum(axis=1), 1)

    @property
    def are_unanimous(self) -> Array:
        return (self.counts > 0).sum(axis=1) == 1

    def extreme(self, sign: int) -> Array:
        return sign * np.where(self.counts > 0, sign * self.values, -np.inf).max(axis=1)


Rule = Callable[[_Others], Array]
MAJORITY = "the majority of the others"
RULES_FOR_WORDS: dict[str, Rule] = {MAJORITY: lambda others: others.is_among(plurality(others.counts))}
RULES_FOR_NUMBERS: dict[str, Rule] = {
    "the sum of the others": lambda others: others.is_near(others.sum),
    "the mean of the others": lambda others: others.is_near(others.mean, 0.051),
    **RULES_FOR_WORDS,
    "the median of the others": lambda others: others.is_among(median(others.counts)),
    "the rounded mean of the others": lambda others: others.is_near(others.mean, 0.501),
    "the highest of the others": lambda others: others.is_near(others.extreme(1)),
    "the lowest of the others": lambda others: others.is_near(others.extreme(-1)),
    "whether the others agree": lambda others: others.is_near(others.are_unanimous),
    "whether the others disagree": lambda others: others.is_near(~others.are_unanimous),
    "how many of the others agree": lambda others: others.is_near(others.counts.max(axis=1)),
}


def find_derived(votes: VoteColumns, values: Array, suspects: Array, oddly_named: int | None) -> Derivation | None:
    """The likeliest one. `values` are the answers as numbers or NaN, and `suspects` masks who may be doubted."""
    sample = _sample(votes, values)
    if sample is None:
        return None
    voters = np.unique(sample.reader)
    unconvincing = None
    for trailing in range(min(MAX_TRAILING_COLUMNS, len(voters) - 3) + 1):
        last = voters[-1 - trailing]
        candidates = suspects & (np.arange(len(suspects)) == last) if trailing else suspects
        for reader, description, evidence in _derivations(sample.up_to(last), candidates):
            for_note = LEAST_EVIDENCE if reader == voters[-1] else EVIDENCE_IF_LAST
            for_question = EVIDENCE_IF_LAST + (0 if reader == voters[-1] else math.log(2 * len(voters)))
            if evidence >= (LEAST_EVIDENCE if reader == oddly_named else for_question):
                return Derivation(reader, description, True)
            if evidence >= for_note and not unconvincing:
                unconvincing = Derivation(reader, description, False)
    return unconvincing


@dataclass(frozen=True)
class _Sample:
    """Votes on some cases. Answers are numbered afresh: by their `values` if they are numbers."""

    case: Array
    reader: Array
    answer: Array
    values: Array

    def up_to(self, last_reader: int) -> "_Sample":
        kept = self.reader <= last_reader
        return _Sample(self.case[kept], self.reader[kept], self.answer[kept], self.values)


def _sample(votes: VoteColumns, values: Array) -> _Sample | None:
    """Evenly spaced cases, so that the work does not grow with the table."""
    answer_count = np.count_nonzero(np.bincount(votes.answer))
    if not 1 < answer_count <= MAX_ANSWERS:
        return None
    case_count = min(MAX_CASES, max(50, MAX_CELLS // answer_count**2))
    kept = votes.case % (votes.case.max() // case_count + 1) == 0
    is_number = ~np.isnan(values[votes.answer])
    if is_number.mean() > MIN_COVERAGE:
        kept &= is_number
        distinct, answer = np.unique(values[votes.answer[kept]], return_inverse=True)
    else:
        codes, answer = np.unique(votes.answer[kept], return_inverse=True)
        distinct = np.full(len(codes), np.nan)
    _, case = np.unique(2 * votes.case[kept] + votes.arm[kept], return_inverse=True)
    return _Sample(case, votes.reader[kept], answer, distinct) if len(case) else None


def _derivations(sample: _Sample, candidates: Array) -> Iterator[tuple[int, str, float]]:
    """Each candidate who follows a rule, with a description and the evidence. Later columns come first."""
    answer_count = len(sample.values)
    counts = np.zeros((sample.case.max() + 1, answer_count))
    np.add.at(counts, (sample.case, sample.answer), 1)
    panel_sizes = counts.sum(axis=1)
    judged = panel_sizes[sample.case] >= 3
    readers = sample.reader[judged]
    rows, row_of_vote = np.unique(sample.case[judged] * answer_count + sample.answer[judged], return_inverse=True)
    case, own = np.divmod(rows, answer_count)
    others = _Others(counts[case] - np.eye(answer_count)[own], own, sample.values)
    totals = np.bincount(readers, minlength=len(candidates))
    is_tied = plurality(counts).sum(axis=1) > 1
    answerable = ((panel_sizes >= 2) & ~is_tied).sum()
    covering = np.flatnonzero(candidates & (totals > 0) & (totals >= MIN_COVERAGE * answerable))[::-1]
    rules = RULES_FOR_WORDS if np.isnan(sample.values).any() else RULES_FOR_NUMBERS
    for name, follows in rules.items():
        misses = np.bincount(readers, ~follows(others)[row_of_vote], len(candidates))
        for reader in covering[misses[covering] * EVIDENCE_PER_SLIP <= totals[covering]].tolist():
            evidence = round(totals[reader] * _rate_of_others(misses, totals, reader), 6)
            if name == MAJORITY:
                evidence += _skipped_ties(sample, reader, is_tied, panel_sizes)
            if misses[reader] * EVIDENCE_PER_SLIP <= evidence:
                extent = "on almost every case" if misses[reader] else "on every case"
                yield reader, f"gives {name} {extent}", evidence


def _rate_of_others(misses: Array, totals: Array, reader: int) -> float:
    """The lower median, so that one careless reader does not make a careful one look derived."""
    others = (totals > 0) & (np.arange(len(totals)) != reader)
    return float(np.quantile(misses[others] / totals[others], 0.5, method="lower"))


def _skipped_ties(sample: _Sample, reader: int, is_tied: Array, panel_sizes: Array) -> int:
    """How many cases she left blank, if these are just the ones on which the others are evenly split."""
    skipped = panel_sizes >= 2
    skipped[sample.case[sample.reader == reader]] = False
    return int(skipped.sum()) if (skipped == is_tied).all() else 0
