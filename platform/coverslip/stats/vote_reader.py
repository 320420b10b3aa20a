"""Reads a table of votes. A row that is wrong is named by its line."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.stats import column_names, spelling
from coverslip.stats.layout import IGNORE, READER
from coverslip.stats.table_contents import EXAMPLES, Column
from coverslip.stats.vote_table import FIELDS_PER_VOTE, CaseColumn, VoteTable
from coverslip.tables.reader import open_table
from coverslip.tables.table import InputTable

MAX_BYTES_PER_VOTE = 400
EXAMPLE_ROWS = 200
ARMS = {"": 0, "1": 0, "first": 0, "unassisted": 0, "alone": 0, "2": 1, "second": 1, "assisted": 1}
FIXED_COLUMNS = {"case": column_names.CASE, "arm": ("arm",)}
FIXED_IN_LONG_TABLES = {
    "reader’s name": column_names.READER,
    "answer": column_names.ANSWER,
    "group": ("group",),
    "seconds": ("seconds",),
    "assisted answer": ("assisted answer",),
    "assisted seconds": ("assisted seconds",),
}


def read_votes(path: Path, limit: int, roles: Mapping[str, str]) -> VoteTable:
    """Read a table with a row for each vote, or a row for each case with a column for each reader.

    `roles` are those that the user has stated, by the key of a column's title.
    """
    too_many = CoverslipError(f"{path.name} is over the limit of {limit:,} votes (COVERSLIP_MAX_VOTES).")
    if path.is_file() and path.stat().st_size > 2**20 + MAX_BYTES_PER_VOTE * limit:
        raise too_many
    with open_table(path, *column_names.CASE) as table:
        reader = _VoteReader(table, roles)
        if table.holds_more(reader.vote_columns, limit):
            raise too_many
        votes = reader.votes
        for _ in reader.read_wide_rows() if votes.wide else reader.read_long_rows():
            if len(votes.rows) > FIELDS_PER_VOTE * limit:
                raise too_many
    if not votes.rows:
        raise CoverslipError(f"{path.name} has no votes below its header.")
    return votes


class _VoteReader:
    """Fills `votes`. Its two ways of reading yield after each row, so that the caller can stop at its limit."""

    def __init__(self, table: InputTable, stated_roles: Mapping[str, str]) -> None:
        self.table = table
        has_readers = table.column(*column_names.READER) is not None
        has_answers = table.column(*column_names.ANSWER) is not None
        if has_readers != has_answers:
            raise CoverslipError(f"{table.name} has no column named '{'answer' if has_readers else 'reader'}'.")
        self.votes = VoteTable(table.name, wide=not has_answers)
        self.fixed: dict[str, int] = {}
        for role, titles in (FIXED_COLUMNS | (FIXED_IN_LONG_TABLES if has_answers else {})).items():
            if (index := table.column(*titles)) is not None:
                self.fixed[role] = index
        self.roles = self._column_roles(stated_roles)
        self.vote_columns = [index for index, role in self.roles.items() if role in (READER, "answer")]
        if not self.vote_columns:
            raise CoverslipError(
                f"{table.name} needs the columns case, reader and answer, or a column for each reader."
            )

    def _column_roles(self, stated_roles: Mapping[str, str]) -> dict[int, str]:
        """By the index of each column that has a title."""
        fixed_roles = {index: role for role, index in self.fixed.items()}
        roles = {}
        for index, title in enumerate(self.table.titles):
            role = stated_roles.get(spelling.key(title)) or column_names.role_by_title(title) or READER
            if role == READER and not self.votes.wide:
                role = IGNORE
            if title:
                roles[index] = fixed_roles.get(index, role)
        return roles

    def _describe_other_columns(self, first_rows: list[tuple[int, list[str]]]) -> dict[int, CaseColumn]:
        """Returns, by their index, the columns that say something about each case."""
        case_columns = {}
        for index, role in self.roles.items():
            if role == READER:
                continue
            title = spelling.tidy(self.table.titles[index])
            values = dict.fromkeys(cells[index] for _, cells in first_rows if cells[index])
            self.votes.other_columns.append(Column(title, role, list(values)[:EXAMPLES], self.votes.wide))
            if role != IGNORE and role not in self.fixed:
                case_columns[index] = CaseColumn(title, role)
        self.votes.case_columns = list(case_columns.values())
        return case_columns

    def _read_cases(self) -> Iterator[tuple[int, int, int, list[str]]]:
        """Each row's line, case, arm and cells."""
        votes = self.votes
        first_rows = list(islice(self.table.rows, EXAMPLE_ROWS))
        case_columns = list(self._describe_other_columns(first_rows).items())
        case_column = self.fixed["case"]
        arm_column = self.fixed.get("arm")
        for line, cells in chain(first_rows, self.table.rows):
            name = cells[case_column]
            if not name:
                raise votes.error(line, "the row names no case.")
            case = votes.cases[name]
            for index, column in case_columns:
                if cells[index]:
                    votes.add_cell(column, case, line, cells[index])
            arm = 0 if arm_column is None else ARMS.get(spelling.key(cells[arm_column]))
            if arm is None:
                raise votes.error(line, "the arm is neither 'unassisted' nor 'assisted'.")
            yield line, case, arm, cells

    def read_long_rows(self) -> Iterator[None]:
        votes = self.votes
        fixed = self.fixed
        reader_column = fixed["reader’s name"]
        group_column = fixed.get("group")
        is_timed = "seconds" in fixed or "assisted seconds" in fixed
        answer_columns = [(fixed["answer"], fixed.get("seconds"), 0)]
        if "assisted answer" in fixed:
            answer_columns.append((fixed["assisted answer"], fixed.get("assisted seconds"), 1))
        for line, case, row_arm, cells in self._read_cases():
            for answer_column, seconds_column, column_arm in answer_columns:
                answer = cells[answer_column]
                if not answer:
                    continue
                if not cells[reader_column]:
                    raise votes.error(line, "the row names no reader.")
                reader = votes.readers[cells[reader_column]]
                votes.rows.extend((line, case, reader, votes.answers[answer], row_arm | column_arm))
                if group_column is not None and cells[group_column]:
                    self._add_group(line, votes.readers.names[reader], cells[group_column])
                if is_timed:
                    votes.seconds.append(None if seconds_column is None else self._seconds(line, cells[seconds_column]))
            yield

    def _add_group(self, line: int, reader: str, group: str) -> None:
        known = self.votes.groups.setdefault(reader, group)
        if known != group and spelling.key(known) != spelling.key(group):
            raise self.votes.error(line, f"{reader} is in two groups, '{known}' and '{group}'.")

    def _seconds(self, line: int, cell: str) -> float | None:
        seconds = spelling.number_in_cell(cell)
        if seconds is None and spelling.key(cell) not in spelling.EMPTY:
            raise self.votes.error(line, f"the seconds, '{cell}', are not a number.")
        return seconds

    def read_wide_rows(self) -> Iterator[None]:
        votes = self.votes
        titles = self.table.titles
        untitled = [index for index, title in enumerate(titles) if not title and index > self.fixed["case"]]
        column_by_reader = {votes.readers[titles[index]]: index for index in self.vote_columns}
        if len(column_by_reader) < len(self.vote_columns):
            repeated = min(set(self.vote_columns) - set(column_by_reader.values()))
            raise CoverslipError(f"{votes.name} has two columns named '{titles[repeated]}'.")
        for line, case, arm, cells in self._read_cases():
            if any(cells[index] for index in untitled):
                raise votes.error(line, "a column without a reader's name has an answer.")
            for reader, index in column_by_reader.items():
                if cells[index]:
                    votes.rows.extend((line, case, reader, votes.answers[cells[index]], arm))
            yield
