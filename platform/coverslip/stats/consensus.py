"""The experts' joint answer for each case, and for each vote the joint answer of the other experts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from coverslip.stats.dawid_skene import dawid_skene
from coverslip.stats.intervals import Array
from coverslip.stats.panel import NONE, Panel, Votes
from coverslip.stats.study import ConsensusMethod, Study

CELLS_AT_ONCE = 2_000_000
MOST_REFITS = 20


@dataclass(frozen=True)
class Consensus:
    answers: dict[str, str | None]
    """For every case, adjudications included. None is "no consensus"."""
    ties: dict[str, list[str]]
    """The cases on which the experts are evenly split, adjudicated or not, with the answers they are split between."""
    method: ConsensusMethod
    adjudicated: int
    weighed: int
    """How many even splits Dawid-Skene settled by trusting some readers more."""


def find_consensus(study: Study) -> Consensus:
    return Jury(Panel(study)).consensus()


def plurality(counts: Array) -> Array:
    """Marks the most frequent answers in each row of counts. Several marks are a tie."""
    return (counts > 0) & (counts >= counts.max(axis=1, keepdims=True, initial=0) - 1e-9)


def median(counts: Array, ordered: Array | None = None) -> Array:
    """Marks the middle answer in each row of counts, or both middle answers where they differ.

    The `ordered` answers first stand together against each of the others, and the most frequent side wins.
    """
    ordered = np.ones(counts.shape[1], bool) if ordered is None else ordered
    graded = counts * ordered
    total, running = graded.sum(axis=1, keepdims=True), graded.cumsum(axis=1)
    middle = (graded > 0) & (2 * running >= total) & (2 * (running - graded) <= total)
    sides = plurality(np.where(ordered, total, counts))
    return sides & (middle | ~ordered)


def dense_blocks(counts: "scipy.sparse.csr_array", rows: Array | None = None) -> Iterator[tuple[slice, Array]]:
    """A few rows at a time, so that many cases with many possible answers need little memory."""
    step = CELLS_AT_ONCE // (counts.shape[1] + 1)
    for start in range(0, max(counts.shape[0] if rows is None else len(rows), 1), step):
        part = slice(start, start + step)
        yield part, counts[part if rows is None else rows[part]].toarray()


def _sole(marks: Array) -> Array:
    return np.where(marks.sum(axis=1) == 1, marks @ np.arange(marks.shape[1]), NONE)


class Jury:
    """The experts of a panel. "Not classifiable" abstains."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.method = panel.study.consensus or ("majority" if panel.question.scale == "nominal" else "median")
        self._votes = panel.classified(panel.votes[panel.is_expert[panel.votes.reader]])
        self._counts = panel.counts(self._votes)[:, :-1]
        counted = np.concatenate([self._marks(block) for _, block in dense_blocks(self._counts)])
        self._marked = self._weighed(self._votes) if self.method == "dawid-skene" else counted
        self._tied = self._marked.sum(axis=1) > 1
        self._settled = int(((counted.sum(axis=1) > 1) & ~self._tied).sum())
        self._unadjudicated = _sole(self._marked)
        adjudications = panel.by_case(panel.study.adjudications, panel.answers)
        self.answer = np.where(self._tied, adjudications, self._unadjudicated)
        """The code of each case's consensus."""

    def consensus(self) -> Consensus:
        cases, names = self.panel.cases, [*self.panel.answers, None]
        ties: dict[str, list[str]] = {}
        for case, answer in np.argwhere(self._marked & self._tied[:, None]).tolist():
            ties.setdefault(cases[case], []).append(self.panel.answers[answer])
        answers = dict(zip(cases, (names[code] for code in self.answer.tolist()), strict=True))
        return Consensus(answers, ties, self.method, int((self._tied & (self.answer != NONE)).sum()), self._settled)

    def of_the_others(self, votes: Votes) -> Array:
        """For each of the votes, the consensus on its case without that reader.

        An expert is never judged by an adjudication, since her vote helped to decide which cases got one.
        """
        is_expert = self.panel.is_expert[votes.reader]
        others = np.where(is_expert, self._unadjudicated[votes.case], self.answer[votes.case])
        if self.method == "dawid-skene":
            fold = np.where(self.panel.is_expert, (self.panel.is_expert.cumsum() - 1) % MOST_REFITS, NONE)
            for each in np.unique(fold[votes.reader[is_expert]]):
                theirs = fold[votes.reader] == each
                others[theirs] = _sole(self._weighed(self._votes[fold[self._votes.reader] != each]))[votes.case[theirs]]
            return others
        own = np.append(self._votes.answer, NONE)[self._votes.find(votes)]
        voted, size = own != NONE, len(self.panel.answers)
        kinds, kind = np.unique(votes.case[voted] * size + own[voted], return_inverse=True)
        found = []
        for part, block in dense_blocks(self._counts, kinds // max(size, 1)):
            block[np.arange(len(block)), kinds[part] % max(size, 1)] -= 1
            found.append(_sole(self._marks(block)))
        others[voted] = np.concatenate(found)[kind]
        return others

    def _marks(self, counts: Array) -> Array:
        return median(counts, self.panel.is_ordered) if self.method == "median" else plurality(counts)

    def _weighed(self, votes: Votes) -> Array:
        sizes = {"cases": len(self.panel.cases), "readers": len(self.panel.readers), "answers": len(self.panel.answers)}
        if not len(votes):
            return np.zeros((sizes["cases"], sizes["answers"]), bool)
        return plurality(dawid_skene(votes.case, votes.reader, votes.answer, **sizes).probabilities)
