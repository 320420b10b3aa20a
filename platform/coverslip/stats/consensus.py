"""The experts' joint answer for each case, and for each vote the joint answer of the other experts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from coverslip.stats.dawid_skene import dawid_skene
from coverslip.stats.intervals import Array
from coverslip.stats.panel import MISSING, Panel, VoteArrays
from coverslip.stats.study import NOT_CLASSIFIABLE, ConsensusMethod, Study

CELLS_PER_BLOCK = 2_000_000
MAX_REFITS = 20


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
    return ExpertConsensus(Panel(study)).summary()


def plurality(counts: Array) -> Array:
    """A mask of the most frequent answers in each row of counts. Several in a row are a tie."""
    return (counts > 0) & (counts >= counts.max(axis=1, keepdims=True, initial=0) - 1e-9)


def median(counts: Array, ordered: Array | None = None) -> Array:
    """A mask of the middle answer in each row of counts, or of both middle answers where they differ.

    The `ordered` answers first stand together against each of the others, and the most frequent side wins.
    """
    ordered = np.ones(counts.shape[1], bool) if ordered is None else ordered
    graded = counts * ordered
    total = graded.sum(axis=1, keepdims=True)
    running = graded.cumsum(axis=1)
    middle = (graded > 0) & (2 * running >= total) & (2 * (running - graded) <= total)
    winning = plurality(np.where(ordered, total, counts))
    return winning & (middle | ~ordered)


def dense_blocks(counts: "scipy.sparse.csr_array", rows: Array | None = None) -> Iterator[tuple[slice, Array]]:
    """The `rows` of `counts` (by default all) as small dense arrays, each with its slice of those rows.

    Many cases with many possible answers thus need little memory. There is always at least one block.
    """
    row_count = counts.shape[0] if rows is None else len(rows)
    step = CELLS_PER_BLOCK // (counts.shape[1] + 1)
    for start in range(0, max(row_count, 1), step):
        part = slice(start, start + step)
        block = counts[part] if rows is None else counts[rows[part]]
        yield part, block.toarray()


def _sole_winner(winners: Array) -> Array:
    """For each row of a mask of answers, the code of its only answer, or `MISSING`."""
    return np.where(winners.sum(axis=1) == 1, winners @ np.arange(winners.shape[1]), MISSING)


class ExpertConsensus:
    """Forms the consensus from the experts' votes. "Not classifiable" abstains."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.method = panel.study.consensus or ("majority" if panel.question.scale == "nominal" else "median")
        self._votes = panel.classified(panel.votes[panel.is_expert[panel.votes.reader]])
        self._counts = panel.counts(self._votes)[:, :-1]
        by_count = np.concatenate([self._winners_by_count(block) for _, block in dense_blocks(self._counts)])
        self._winners = self._winners_by_dawid_skene(self._votes) if self.method == "dawid-skene" else by_count
        self._tied = self._winners.sum(axis=1) > 1
        self._settled_by_weights = (by_count.sum(axis=1) > 1) & ~self._tied
        self._unadjudicated = _sole_winner(self._winners)
        adjudications = panel.encode_by_case(panel.study.adjudications, [*panel.answers, NOT_CLASSIFIABLE])
        adjudications[adjudications == panel.unclassifiable] = MISSING
        self.answer = np.where(self._tied, adjudications, self._unadjudicated)
        """The code of each case's consensus."""
        self.adjudicated = self._tied & (self.answer != MISSING)
        """A mask of the cases that the adjudicator settled."""

    def shared_answer(self) -> Array:
        """`answer`, but `MISSING` where it is one expert's vote alone, by which she could never be wrong."""
        experts = np.bincount(self._votes.case, minlength=len(self.panel.cases))
        return np.where(experts > 1, self.answer, MISSING)

    def summary(self) -> Consensus:
        """The consensus by the names of cases and answers."""
        panel = self.panel
        answers = {}
        for case, code in zip(panel.cases, self.answer.tolist(), strict=True):
            answers[case] = None if code == MISSING else panel.answers[code]
        ties: dict[str, list[str]] = {}
        for case_code, code in np.argwhere(self._winners & self._tied[:, None]).tolist():
            ties.setdefault(panel.cases[case_code], []).append(panel.answers[code])
        return Consensus(answers, ties, self.method, int(self.adjudicated.sum()), int(self._settled_by_weights.sum()))

    def leave_one_out(self, votes: VoteArrays) -> Array:
        """For each of the votes, the consensus on its case without that reader.

        An expert is never judged by an adjudication, since her vote helped to decide which cases got one.
        """
        by_expert = self.panel.is_expert[votes.reader]
        others = np.where(by_expert, self._unadjudicated[votes.case], self.answer[votes.case])
        if self.method == "dawid-skene":
            others[by_expert] = self._refit_without_readers(votes[by_expert])
        else:
            counted = self._votes.find(votes) != MISSING
            others[counted] = self._recount_without_votes(votes[counted])
        return others

    def _refit_without_readers(self, expert_votes: VoteArrays) -> Array:
        """For each vote, Dawid-Skene's answer without the fold of experts that its reader is in."""
        reader_folds = (self.panel.is_expert.cumsum() - 1) % MAX_REFITS
        vote_folds = reader_folds[expert_votes.reader]
        answers = np.full(len(expert_votes), MISSING)
        for fold in np.unique(vote_folds):
            other_votes = self._votes[reader_folds[self._votes.reader] != fold]
            by_case = _sole_winner(self._winners_by_dawid_skene(other_votes))
            in_fold = vote_folds == fold
            answers[in_fold] = by_case[expert_votes.case[in_fold]]
        return answers

    def _recount_without_votes(self, votes: VoteArrays) -> Array:
        """For each vote, its case's answer without it. Equal votes on one case share one recount."""
        answer_count = max(len(self.panel.answers), 1)
        distinct, inverse = np.unique(votes.case * answer_count + votes.answer, return_inverse=True)
        cases, removed_answers = np.divmod(distinct, answer_count)
        answers = []
        for part, block in dense_blocks(self._counts, cases):
            block[np.arange(len(block)), removed_answers[part]] -= 1
            answers.append(_sole_winner(self._winners_by_count(block)))
        return np.concatenate(answers)[inverse]

    def _winners_by_count(self, counts: Array) -> Array:
        return median(counts, self.panel.is_ordered) if self.method == "median" else plurality(counts)

    def _winners_by_dawid_skene(self, votes: VoteArrays) -> Array:
        cases = len(self.panel.cases)
        readers = len(self.panel.readers)
        answers = len(self.panel.answers)
        if not len(votes):
            return np.zeros((cases, answers), bool)
        fit = dawid_skene(votes.case, votes.reader, votes.answer, cases=cases, readers=readers, answers=answers)
        return plurality(fit.probabilities)
