"""Finds supposed readers whose values are of another kind than the others': scores, ids, dates and comments."""

from collections.abc import Collection

import numpy as np

from coverslip.stats import spelling
from coverslip.stats.intervals import Array
from coverslip.stats.vote_table import VoteColumns, VoteTable
from coverslip.wording import listed

FEW_VOTES = 8
"""A reader with fewer votes is doubted only if none of her answers is anybody else's."""
FINE_SCALE = 10
"""Readers who use more numbers than this, such as percentages, need not use the same ones."""
MAX_SHARERS = 3
"""So many columns of one foreign kind, such as two dates, may share their values."""
MIN_CORRELATION = 0.3
MAX_DOUBTS = 50


def find_foreign(table: VoteTable, votes: VoteColumns, suspects: Array, listed_keys: Collection[str]) -> dict[int, str]:
    """The doubt about each such reader, by her code. `suspects` is a mask of the readers who may be doubted."""
    usage = _AnswerUsage(table, votes, listed_keys)
    reader_count = int((usage.totals > 0).sum())
    for sharers in range(1, min(MAX_SHARERS, max(1, (reader_count - 1) // 2)) + 1):
        doubts = {}
        for reader in np.flatnonzero(usage.foreign_readers(sharers) & suspects)[:MAX_DOUBTS].tolist():
            if not _spells_yes_and_no_otherwise(table, votes, reader):
                doubts[reader] = f"has values that the readers do not give, such as {usage.examples(reader, sharers)}"
        if doubts:
            return doubts
    return dict.fromkeys(_running_numbers(usage, votes, suspects), "numbers the rows")


def answer_values(table: VoteTable) -> Array:
    """Each answer as a number, with 1 for yes, 0 for no, and NaN for any other word."""
    values = []
    for key in table.answers.by_key:
        values.append(float(key in spelling.YES) if key in spelling.YES_OR_NO else spelling.number_in_cell(key))
    return np.array(values, float)


class _AnswerUsage:
    """Who gives which answer how often. `reader`, `answer` and `count` have an entry for each such pair."""

    def __init__(self, table: VoteTable, votes: VoteColumns, listed_keys: Collection[str]) -> None:
        self.table = table
        pairs, self.count = np.unique((votes.reader.astype(np.int64) << 32) + votes.answer, return_counts=True)
        self.reader, self.answer = np.divmod(pairs, 1 << 32)
        self.totals = self._by_reader(self.count)
        self.distinct = self._by_reader(np.ones(len(pairs)))
        self.users = np.bincount(self.answer, minlength=len(table.answers.names))
        self.values = answer_values(table)
        self.is_listed = np.array([key in listed_keys for key in table.answers.by_key], bool)

    def _by_reader(self, weights: Array) -> Array:
        return np.bincount(self.reader, weights, len(self.table.readers.names))

    def _foreign_answers(self, sharers: int) -> Array:
        foreign = (self.users <= sharers) & ~self.is_listed
        shared = self.values[(self.users > sharers) & ~np.isnan(self.values)]
        if len(shared) > FINE_SCALE:
            leeway = np.ptp(shared) / 2
            foreign &= ~((self.values >= shared.min() - leeway) & (self.values <= shared.max() + leeway))
        return foreign

    def foreign_readers(self, sharers: int) -> Array:
        """A mask of the readers who mostly give answers that at most so many readers give."""
        is_foreign = self._foreign_answers(sharers)[self.answer]
        share = self._by_reader(self.count * is_foreign) / np.maximum(self.totals, 1)
        ordinary = (self.totals > 0) & (share < 0.25)
        if ordinary.sum() < 2:
            return self._more_varied_of_two(share)
        ordinary_answers = len(np.unique(self.answer[ordinary[self.reader]]))
        own_numbers = self._by_reader(is_foreign & ~np.isnan(self.values[self.answer]))
        is_finer = own_numbers > max(2, ordinary_answers)
        mostly = (share > 0.5) & (self.totals >= FEW_VOTES)
        # A column of remarks may have a single one, whereas a reader of a crowd may have a single vote.
        is_sparse_column = self.table.wide and self.totals.max() >= FEW_VOTES
        wholly = (share == 1) & (self.totals >= (1 if is_sparse_column else 3))
        return wholly | mostly | is_finer

    def _more_varied_of_two(self, share: Array) -> Array:
        """Of just two columns that share no answer, the one that looks less like a list of choices."""
        voters = np.flatnonzero(self.totals)
        found = np.zeros(len(share), bool)
        if len(voters) == 2 and (share[voters] == 1).all() and self.totals.max() >= FEW_VOTES:
            numbers = self._by_reader(~np.isnan(self.values[self.answer]))
            both_measure = (numbers[voters] > FEW_VOTES / 2).all()
            found[max(reversed(voters), key=lambda reader: self.distinct[reader])] = not both_measure
        return found

    def examples(self, reader: int, sharers: int) -> str:
        answers = self.answer[self.reader == reader]
        foreign = answers[self._foreign_answers(sharers)[answers]][:3]
        return listed(f"'{self.table.answers.names[answer][:40]}'" for answer in foreign)


def _spells_yes_and_no_otherwise(table: VoteTable, votes: VoteColumns, reader: int) -> bool:
    """Whether she writes 1 and 0, say, where the others write yes and no, and tends to agree with them."""
    keys = list(table.answers.by_key)
    own = votes.reader == reader
    is_yes_or_no = np.array([key in spelling.YES_OR_NO for key in keys])[votes.answer]
    if not is_yes_or_no[own].all():
        return False
    leaning = np.array([1.0 if key in spelling.YES else -1.0 for key in keys])[votes.answer] * is_yes_or_no
    others = np.bincount(votes.case, leaning * ~own)[votes.case[own]]
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(own.sum() > 1 and np.corrcoef(leaning[own], others)[0, 1] > MIN_CORRELATION)


def _running_numbers(usage: _AnswerUsage, votes: VoteColumns, suspects: Array) -> list[int]:
    """Beside percentages, the numbers 1, 2, 3 and so on are no foreign values."""
    never_repeats = suspects & (usage.distinct == usage.totals) & (usage.totals >= FEW_VOTES)
    found = []
    for reader in np.flatnonzero(never_repeats)[:MAX_DOUBTS].tolist():
        if (np.diff(usage.values[votes.answer[votes.reader == reader]]) == 1).all():
            found.append(reader)
    return found if len(found) == 1 else []
