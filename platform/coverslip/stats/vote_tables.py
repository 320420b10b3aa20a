"""The rows of the tables that `coverslip agreement` reads, each checked and named by its line where it is wrong."""

from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.tables.reader import open_table
from coverslip.tables.table import InputTable
from coverslip.wording import counted

MAX_BYTES_PER_VOTE = 400
CASE = ("case", "case id", "slide", "image", "item")
READER = ("reader", "reader id", "rater", "observer", "annotator", "pathologist")
ANSWER = ("answer", "vote", "rating", "response", "label")
PATIENT = ("patient", "patient id")
OTHER_COLUMNS = ("truth", "note", "notes", "comment", "comments")
ARMS = {"": 0, "1": 0, "first": 0, "unassisted": 0, "alone": 0, "2": 1, "second": 1, "assisted": 1}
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


class VoteColumns(NamedTuple):
    """One entry for each vote. All but `line` are codes."""

    line: np.ndarray
    case: np.ndarray
    reader: np.ndarray
    answer: np.ndarray
    arm: np.ndarray


@dataclass
class VoteTable:
    """Votes as codes of their case, reader and answer, with their lines. Blank answers are left out."""

    name: str
    wide: bool = False
    """Whether the table has a row for each case and a column for each reader."""
    cases: NameCodes = field(default_factory=NameCodes)
    readers: NameCodes = field(default_factory=NameCodes)
    answers: NameCodes = field(default_factory=NameCodes)
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    """For each vote in turn, the fields of `VoteColumns`."""
    seconds: list[float | None] = field(default_factory=list)
    patients: dict[int, str] = field(default_factory=dict)
    groups: dict[int, str] = field(default_factory=dict)
    truth: dict[int, tuple[int, str]] = field(default_factory=dict)
    """For each case, the line that gives its truth, and the text."""

    def columns(self, which: np.ndarray | slice = slice(None)) -> VoteColumns:
        rows = np.asarray(self.rows).reshape(-1, FIELDS_PER_VOTE)
        return VoteColumns(*rows[which].T)

    def first_location(self, answer: int) -> str:
        """The file and line in which an answer is first given."""
        columns = self.columns()
        return f"{self.name}, line {columns.line[(columns.answer == answer).argmax()]}"

    def error(self, line: int, message: str) -> CoverslipError:
        return CoverslipError(f"{self.name}, line {line}: {message}")


def read_votes(path: Path, limit: int) -> VoteTable:
    """Read a table with a row for each vote, or a row for each case with a column for each reader."""
    too_many = CoverslipError(f"{path.name} is over the limit of {limit:,} votes (COVERSLIP_MAX_VOTES).")
    if path.is_file() and path.stat().st_size > 2**20 + MAX_BYTES_PER_VOTE * limit:
        raise too_many
    votes = VoteTable(path.name)
    with open_table(path, *CASE) as table:
        reader_column = table.column(*READER)
        answer_column = table.column(*ANSWER)
        if (reader_column is None) != (answer_column is None):
            missing = "reader" if reader_column is None else "answer"
            raise CoverslipError(f"{path.name} has no column named '{missing}'.")
        votes.wide = answer_column is None
        vote_columns = _reader_columns(table) if answer_column is None else [answer_column]
        if table.holds_more(vote_columns, limit):
            raise too_many
        read_rows = _read_wide_rows if votes.wide else _read_long_rows
        for _ in read_rows(table, votes):
            if len(votes.rows) > FIELDS_PER_VOTE * limit:
                raise too_many
    if not votes.rows:
        raise CoverslipError(f"{path.name} has no votes below its header.")
    return votes


def _read_cases(table: InputTable, votes: VoteTable) -> Iterator[tuple[int, int, int, list[str]]]:
    """Each row's line, case, arm and cells. The case's patient and truth are added to `votes`."""
    case_column = table.column(*CASE)
    patient_column = table.column(*PATIENT)
    truth_column = table.column("truth")
    arm_column = table.column("arm")
    assert case_column is not None
    for line, cells in table.rows:
        name = cells[case_column]
        if not name:
            raise votes.error(line, "the row names no case.")
        case = votes.cases[name]
        if patient_column is not None:
            patient = spelling.key(cells[patient_column])
            if patient not in spelling.EMPTY:
                known = votes.patients.setdefault(case, patient)
                _refuse_conflict(votes, line, known, patient, f"case {name} has two patients")
        if truth_column is not None and cells[truth_column]:
            _, known = votes.truth.setdefault(case, (line, cells[truth_column]))
            _refuse_conflict(votes, line, known, cells[truth_column], f"case {name} has two truths")
        arm = 0 if arm_column is None else ARMS.get(spelling.key(cells[arm_column]))
        if arm is None:
            raise votes.error(line, "the arm is neither 'unassisted' nor 'assisted'.")
        yield line, case, arm, cells


def _refuse_conflict(votes: VoteTable, line: int, known: str, new: str, conflict: str) -> None:
    if known != new and spelling.key(known) != spelling.key(new):
        raise votes.error(line, f"{conflict}, '{known}' and '{new}'.")


def _read_long_rows(table: InputTable, votes: VoteTable) -> Iterator[None]:
    """Add a vote for each row. It yields after each, so that the caller can stop at its limit."""
    reader_column = table.column(*READER)
    answer_column = table.column(*ANSWER)
    group_column = table.column("group")
    seconds_column = table.column("seconds")
    assert reader_column is not None
    assert answer_column is not None
    for line, case, arm, cells in _read_cases(table, votes):
        answer = cells[answer_column]
        if not answer:
            continue
        name = cells[reader_column]
        if not name:
            raise votes.error(line, "the row names no reader.")
        reader = votes.readers[name]
        votes.rows.extend((line, case, reader, votes.answers[answer], arm))
        if group_column is not None and cells[group_column]:
            known = votes.groups.setdefault(reader, cells[group_column])
            _refuse_conflict(votes, line, known, cells[group_column], f"{name} is in two groups")
        if seconds_column is not None:
            votes.seconds.append(_parse_seconds(votes, line, cells[seconds_column]))
        yield


def _parse_seconds(votes: VoteTable, line: int, cell: str) -> float | None:
    seconds = spelling.number_in_cell(cell)
    if seconds is None and spelling.key(cell) not in spelling.EMPTY:
        raise votes.error(line, f"the seconds, '{cell}', are not a number.")
    return seconds


def _reader_columns(table: InputTable) -> list[int]:
    taken = {table.column(name) for name in (*CASE, *PATIENT, *OTHER_COLUMNS, "arm")}
    columns = [column for column, title in enumerate(table.titles) if title and column not in taken]
    if not columns:
        raise CoverslipError(f"{table.name} needs the columns case, reader and answer, or a column for each reader.")
    return columns


def _read_wide_rows(table: InputTable, votes: VoteTable) -> Iterator[None]:
    """Add a vote for each reader's cell. It yields after each row, so that the caller can stop at its limit."""
    case_column = table.column(*CASE) or 0
    untitled = [column for column, title in enumerate(table.titles) if not title and column > case_column]
    columns = _reader_columns(table)
    column_by_reader = {votes.readers[table.titles[column]]: column for column in columns}
    if len(column_by_reader) < len(columns):
        repeated = min(set(columns) - set(column_by_reader.values()))
        raise CoverslipError(f"{table.name} has two columns named '{table.titles[repeated]}'.")
    for line, case, arm, cells in _read_cases(table, votes):
        if any(cells[column] for column in untitled):
            raise votes.error(line, "a column without a reader's name has an answer.")
        for reader, column in column_by_reader.items():
            if cells[column]:
                votes.rows.extend((line, case, reader, votes.answers[cells[column]], arm))
        yield


def refuse_strange_columns(votes: VoteTable, non_answers: Collection[str]) -> None:
    """Refuse a column that shares no answer with any other.

    A column of dates or laboratories, taken for a reader, would quietly lower every figure.
    """
    is_answer = np.array([key not in non_answers for key in votes.answers.by_key])
    columns = votes.columns(is_answer[votes.columns().answer])
    votes_by_reader = np.bincount(columns.reader)
    distinct_pairs = np.unique((columns.reader.astype(np.int64) << 32) + columns.answer)
    reader, answer = np.divmod(distinct_pairs, 1 << 32)
    is_shared = np.bincount(answer) > 1
    shared_by_reader = np.bincount(reader, is_shared[answer])
    strange = (shared_by_reader == 0) & (votes_by_reader > 2)
    if strange.any() and is_shared.sum() > 1:
        raise CoverslipError(
            f"{votes.name}: the column '{votes.readers.names[strange.argmax()]}' shares no answer with any other. "
            "Remove it or, if it is a reader, name all answers (--order)."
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


@dataclass(frozen=True)
class CaseRow:
    """A row of a truth or a score table. `cells` is empty text for a column that the table lacks."""

    file: str
    line: int
    case: str
    cells: dict[str, str]

    @property
    def location(self) -> str:
        return f"{self.file}, line {self.line}"


def read_by_case(path: Path, *, needs: tuple[str, ...], optional: tuple[str, ...]) -> Iterator[CaseRow]:
    """The rows of a truth or a score table, which has a case and at least one of the columns that it `needs`."""
    with open_table(path, *needs) as table:
        case_column = table.column(*CASE)
        if case_column is None:
            raise CoverslipError(f"{path.name} has no column named 'case'.")
        columns = {name: table.column(name) for name in (*needs, *optional)}
        for line, cells in table.rows:
            if not cells[case_column]:
                raise CoverslipError(f"{path.name}, line {line}: the row names no case.")
            values = {name: "" if column is None else cells[column] for name, column in columns.items()}
            yield CaseRow(path.name, line, cells[case_column], values)
