"""The rows of the tables that `coverslip agreement` reads, each checked and named by its line where it is wrong."""

from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.tables.reader import InputTable, open_table
from coverslip.wording import counted

MOST_BYTES_PER_VOTE = 400
CASE = ("case", "case id", "slide", "image", "item")
READER = ("reader", "reader id", "rater", "observer", "annotator", "pathologist")
ANSWER = ("answer", "vote", "rating", "response", "label")
PATIENT = ("patient", "patient id")
NO_READERS = ("truth", "note", "notes", "comment", "comments")
ARMS = dict.fromkeys(("", "1", "first", "unassisted", "alone"), 0) | dict.fromkeys(("2", "second", "assisted"), 1)


class Names(dict[str, int]):
    """Numbers the things that cells name. All spellings of a thing get one number, and the first is its name."""

    def __init__(self) -> None:
        self.by_key: dict[str, int] = {}
        self.names: list[str] = []

    def __missing__(self, cell: str) -> int:
        key = spelling.key(cell)
        code = self[cell] = self.by_key.setdefault(cell if key == cell else key, len(self.names))
        if code == len(self.names):
            self.names.append(cell if key == cell else key if key.isdecimal() else spelling.tidy(cell))
        return code


@dataclass
class VoteTable:
    """Votes as numbers into the names, with the lines that they came from. Blank answers are left out."""

    name: str
    wide: bool = False
    cases: Names = field(default_factory=Names)
    readers: Names = field(default_factory=Names)
    answers: Names = field(default_factory=Names)
    rows: "array[int]" = field(default_factory=lambda: array("i"))
    """For each vote in turn: line, case, reader, answer, arm."""
    seconds: list[float | None] = field(default_factory=list)
    patients: dict[int, str] = field(default_factory=dict)
    groups: dict[int, str] = field(default_factory=dict)
    truth: dict[int, tuple[int, str]] = field(default_factory=dict)

    def columns(self) -> np.ndarray:
        return np.asarray(self.rows).reshape(-1, 5).T

    def error(self, line: int, message: str) -> CoverslipError:
        return CoverslipError(f"{self.name}, line {line}: {message}")


def read_votes(path: Path, limit: int) -> VoteTable:
    """A row for each vote, or a row for each case with a column for each reader."""
    too_many = CoverslipError(f"{path.name} is over the limit of {limit:,} votes (COVERSLIP_MAX_VOTES).")
    if path.is_file() and path.stat().st_size > 2**20 + MOST_BYTES_PER_VOTE * limit:
        raise too_many
    votes = VoteTable(path.name)
    with open_table(path, *CASE) as table:
        reader, answer = table.column(*READER), table.column(*ANSWER)
        if (reader is None) != (answer is None):
            raise CoverslipError(f"{path.name} has no column named '{'reader' if reader is None else 'answer'}'.")
        if table.holds_more(_reader_columns(table) if answer is None else [answer], limit):
            raise too_many
        votes.wide = reader is None
        for _ in (_wide if votes.wide else _long)(table, _cases(table, votes), votes):
            if len(votes.rows) > 5 * limit:
                raise too_many
    if not votes.rows:
        raise CoverslipError(f"{path.name} has no votes below its header.")
    return votes


CaseRows = Iterator[tuple[int, int, int, list[str]]]


def _cases(table: InputTable, votes: VoteTable) -> CaseRows:
    """Each row's line, case, arm and cells, after noting what it says about the case."""
    column, patient, truth, arm = (table.column(*names) for names in (CASE, PATIENT, ["truth"], ["arm"]))
    assert column is not None
    for line, cells in table.rows:
        if not cells[column]:
            raise votes.error(line, "the row names no case.")
        case = votes.cases[cells[column]]
        if patient is not None and (key := spelling.key(cells[patient])) not in spelling.EMPTY:
            _once(votes, line, votes.patients.setdefault(case, key), key, f"case {cells[column]} has two patients")
        if truth is not None and cells[truth]:
            _, known = votes.truth.setdefault(case, (line, cells[truth]))
            _once(votes, line, known, cells[truth], f"case {cells[column]} has two truths")
        if (second := 0 if arm is None else ARMS.get(spelling.key(cells[arm]))) is None:
            raise votes.error(line, "the arm is neither 'unassisted' nor 'assisted'.")
        yield line, case, second, cells


def _once(votes: VoteTable, line: int, known: str, new: str, conflict: str) -> None:
    if known != new and spelling.key(known) != spelling.key(new):
        raise votes.error(line, f"{conflict}, '{known}' and '{new}'.")


def _long(table: InputTable, rows: CaseRows, votes: VoteTable) -> Iterator[None]:
    who, what, group, seconds = (table.column(*names) for names in (READER, ANSWER, ["group"], ["seconds"]))
    assert who is not None
    assert what is not None
    for line, case, arm, cells in rows:
        if not cells[what]:
            continue
        if not cells[who]:
            raise votes.error(line, "the row names no reader.")
        reader = votes.readers[cells[who]]
        votes.rows.extend((line, case, reader, votes.answers[cells[what]], arm))
        if group is not None and cells[group]:
            known = votes.groups.setdefault(reader, cells[group])
            _once(votes, line, known, cells[group], f"{cells[who]} is in two groups")
        if seconds is not None:
            votes.seconds.append(taken := spelling.number(cells[seconds]))
            if taken is None and spelling.key(cells[seconds]) not in spelling.EMPTY:
                raise votes.error(line, f"the seconds, '{cells[seconds]}', are not a number.")
        yield


def _reader_columns(table: InputTable) -> list[int]:
    taken = {table.column(name) for name in (*CASE, *PATIENT, *NO_READERS, "arm")}
    if columns := [place for place, title in enumerate(table.titles) if title and place not in taken]:
        return columns
    raise CoverslipError(f"{table.name} needs the columns case, reader and answer, or a column for each reader.")


def _wide(table: InputTable, rows: CaseRows, votes: VoteTable) -> Iterator[None]:
    case_column, columns = table.column(*CASE) or 0, _reader_columns(table)
    untitled = [place for place, title in enumerate(table.titles) if not title and place > case_column]
    readers = {votes.readers[table.titles[place]]: place for place in columns}
    if len(readers) < len(columns):
        twice = next(table.titles[place] for place in columns if place not in readers.values())
        raise CoverslipError(f"{table.name} has two columns named '{twice}'.")
    for line, case, arm, cells in rows:
        if any(cells[place] for place in untitled):
            raise votes.error(line, "a column without a reader's name has an answer.")
        for reader, place in readers.items():
            if cells[place]:
                votes.rows.extend((line, case, reader, votes.answers[cells[place]], arm))
        yield


def refuse_strange_columns(votes: VoteTable, passed_over: Collection[str]) -> None:
    """A column of dates or laboratories, taken for a reader, would quietly lower every figure."""
    _, _, reader, answer, _ = votes.columns().astype(np.int64)
    real = np.array([key not in passed_over for key in votes.answers.by_key])[answer]
    given, (reader, answer) = np.bincount(reader[real]), np.divmod(np.unique(((reader << 32) + answer)[real]), 1 << 32)
    shared = np.bincount(answer) > 1
    strange = (np.bincount(reader, shared[answer]) == 0) & (given > 2)
    if strange.any() and shared.sum() > 1:
        raise CoverslipError(
            f"{votes.name}: the column '{votes.readers.names[strange.argmax()]}' shares no answer with any other. "
            "Remove it or, if it is a reader, name all answers (--order)."
        )


def refuse_duplicates(votes: VoteTable, kept: np.ndarray) -> None:
    line, case, reader, _, arm = votes.columns()[:, kept]
    order = np.lexsort((line, case, reader, arm))
    repeats = np.flatnonzero(~np.diff([case[order], reader[order], arm[order]]).any(axis=0))
    if len(repeats):
        first, second = order[[at := repeats[line[order[repeats + 1]].argmin()], at + 1]]
        who, what = votes.readers.names[reader[first]], votes.cases.names[case[first]]
        rest = f" There are {counted(len(repeats), 'duplicate')} in all." if len(repeats) > 1 else ""
        message = f"a duplicate: reader {who} already voted on case {what} in line {line[first]}.{rest}"
        raise votes.error(line[second], message)


@dataclass(frozen=True)
class CaseRow:
    line: int
    case: str
    cells: dict[str, str]


def read_by_case(path: Path, *, needs: tuple[str, ...], optional: tuple[str, ...]) -> Iterator[CaseRow]:
    """The rows of a truth or a score table, which has a case and at least one of the columns that it `needs`."""
    with open_table(path, *needs) as table:
        if (column := table.column(*CASE)) is None:
            raise CoverslipError(f"{path.name} has no column named 'case'.")
        places = {name: table.column(name) for name in (*needs, *optional)}
        for line, cells in table.rows:
            if not cells[column]:
                raise CoverslipError(f"{path.name}, line {line}: the row names no case.")
            yield CaseRow(line, cells[column], {name: "" if at is None else cells[at] for name, at in places.items()})
