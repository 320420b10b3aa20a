"""A table of votes in memory: codes for its cases, readers and answers, and the line that each vote stands in."""

from array import array
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.stats.layout import MODEL
from coverslip.stats.table_contents import Column
from coverslip.wording import counted

FIELDS_PER_VOTE = 5


class NameCodes(dict[str, int]):
    """Gives each cell that is looked up a code. All spellings of a name share one, and the first is kept in `names`."""

    def __init__(self) -> None:
        self.by_key: dict[str, int] = {}
        self.names: list[str] = []

    def __missing__(self, cell: str) -> int:
        key = spelling.key(cell)
        if key == cell:
            key = cell  # one string in memory, not two
        code = self.by_key.setdefault(key, len(self.names))
        if code == len(self.names):
            self.names.append(key if key == cell or key.isdecimal() else spelling.tidy(cell))
        self[cell] = code
        return code

    def subset(self, codes: list[int]) -> "NameCodes":
        """These names, numbered afresh."""
        keys = list(self.by_key)
        subset = NameCodes()
        subset.by_key = {keys[code]: new_code for new_code, code in enumerate(codes)}
        subset.names = [self.names[code] for code in codes]
        return subset


class VoteColumns(NamedTuple):
    """One entry for each vote. All but `line` are codes."""

    line: np.ndarray
    case: np.ndarray
    reader: np.ndarray
    answer: np.ndarray
    arm: np.ndarray


class Cell(NamedTuple):
    line: int
    text: str


@dataclass
class CaseColumn:
    """A column that says one thing about each case: its truth, its patient, or a model's result."""

    name: str
    role: str
    cells: dict[int, Cell] = field(default_factory=dict)
    """By the case's code."""


@dataclass
class VoteTable:
    """Blank answers are left out."""

    name: str
    wide: bool = False
    """Whether the table has a row for each case and a column for each reader."""
    cases: NameCodes = field(default_factory=NameCodes)
    readers: NameCodes = field(default_factory=NameCodes)
    answers: NameCodes = field(default_factory=NameCodes)
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    """For each vote in turn, the fields of `VoteColumns`."""
    seconds: list[float | None] = field(default_factory=list)
    groups: dict[str, str] = field(default_factory=dict)
    """By the reader's name."""
    case_columns: list[CaseColumn] = field(default_factory=list)
    other_columns: list[Column] = field(default_factory=list)
    """All columns that hold no reader's votes."""

    def columns(self, which: np.ndarray | slice = slice(None)) -> VoteColumns:
        rows = np.asarray(self.rows).reshape(-1, FIELDS_PER_VOTE)
        return VoteColumns(*rows[which].T)

    def first_location(self, answer: int) -> str:
        """The file and line in which an answer is first given."""
        columns = self.columns()
        return self.location(columns.line[(columns.answer == answer).argmax()])

    def location(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def error(self, line: int, message: str) -> CoverslipError:
        return CoverslipError(f"{self.location(line)}: {message}")

    def add_cell(self, column: CaseColumn, case: int, line: int, text: str) -> None:
        """A case may have several rows, which must not contradict each other."""
        known = column.cells.get(case)
        if known is not None and known.text == text:
            return
        if known is None or spelling.key(known.text) in spelling.EMPTY:
            column.cells[case] = Cell(line, text)
        elif spelling.key(text) not in (spelling.key(known.text), *spelling.EMPTY):
            what = f"results of {column.name}" if column.role == MODEL else f"{column.role}s"
            raise self.error(line, f"case {self.cases.names[case]} has two {what}, '{known.text}' and '{text}'.")

    def votes_as_column(self, reader: int, role: str) -> CaseColumn:
        column = CaseColumn(self.readers.names[reader], role)
        votes = self.columns(self.columns().reader == reader)
        for line, case, answer in zip(votes.line.tolist(), votes.case.tolist(), votes.answer.tolist(), strict=True):
            self.add_cell(column, case, line, self.answers.names[answer])
        return column

    def without_readers(self, readers: Collection[int]) -> "VoteTable":
        """The table without these readers, and without the answers that only they gave."""
        if not readers:
            return self
        kept = ~np.isin(self.columns().reader, list(readers))
        votes = self.columns(kept)
        kept_readers = np.setdiff1d(np.arange(len(self.readers.names)), list(readers))
        kept_answers, answer_codes = np.unique(votes.answer, return_inverse=True)
        votes = votes._replace(reader=np.searchsorted(kept_readers, votes.reader), answer=answer_codes)
        return replace(
            self,
            readers=self.readers.subset(kept_readers.tolist()),
            answers=self.answers.subset(kept_answers.tolist()),
            rows=array("i", np.stack(votes, axis=1, dtype=np.intc).tobytes()),
            seconds=list(compress(self.seconds, kept)),
        )


def refuse_duplicates(votes: VoteTable, kept: np.ndarray) -> None:
    """Refuse a second vote of a reader on a case in one arm, naming the earliest. `kept` is a mask of the votes."""
    line, case, reader, _, arm = votes.columns(kept)
    order = np.lexsort((line, case, reader, arm))
    differs_from_next = np.diff([case[order], reader[order], arm[order]]).any(axis=0)
    repeats = np.flatnonzero(~differs_from_next)
    if not len(repeats):
        return
    earliest = repeats[line[order[repeats + 1]].argmin()]
    first = order[earliest]
    second = order[earliest + 1]
    reader_name = votes.readers.names[reader[first]]
    case_name = votes.cases.names[case[first]]
    message = f"a duplicate: reader {reader_name} already voted on case {case_name} in line {line[first]}."
    if len(repeats) > 1:
        message += f" There are {counted(len(repeats), 'duplicate')} in all."
    raise votes.error(line[second], message)
