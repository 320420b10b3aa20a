"""What an import will make of its tables: the use of each column, and the file, case and label of each row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.slides.file_matching import FileIndex
from coverslip.slides.manifest import (
    PATIENT_NAME,
    ManifestRow,
    merge_rows,
    name_key,
    parse_label,
    parse_row,
    parse_text,
)
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_columns import FURTHER_USES, Column, ColumnReader
from coverslip.slides.manifest_tables import ManifestTable
from coverslip.stats import spelling
from coverslip.wording import listed

CHOICE_ADVICE = "Choose in the preview, or with --column TITLE=USE."
LABEL_ADVICE = "Say what it means in the preview, or with --label VALUE=ANSWER."


@dataclass
class PlannedRow:
    """A table's row, or a file without one, whose `table` is empty. `cells` are by use, after the user's changes."""

    table: str
    line: int
    subject: str
    """What the table calls its file or, without one, its case. The user's changes refer to it."""
    cells: dict[str, str]
    row: ManifestRow = field(default_factory=ManifestRow)
    file: str = ""
    """The name of the file that it has found."""
    problem: str = ""

    @property
    def place(self) -> str:
        return f"{self.table}, line {self.line}" if self.table else self.subject


@dataclass
class Plan:
    columns: dict[str, list[Column]] = field(default_factory=dict)
    """By the name of their table."""
    labels: dict[str, str | None] = field(default_factory=dict)
    """The answer that each value of the label column stands for, by its first spelling. None if it is not known."""
    rows: list[PlannedRow] = field(default_factory=list)
    merged_rows: list[tuple[int, ManifestRow]] = field(default_factory=list)
    """One row for each file or case, with its first line."""
    questions: list[str] = field(default_factory=list)
    table_notes: list[str] = field(default_factory=list)
    """Which of the tables among the files were taken."""
    takes_labels: bool = True
    """False in a project whose slides have no labels. A diagnosis is then kept with the case."""

    @property
    def problems(self) -> list[str]:
        """Nothing is imported while there is one."""
        return [*self.questions, *(f"{row.place}: {row.problem}" for row in self.rows if row.problem)]

    def check(self) -> None:
        problems = self.problems
        if len(problems) > 1:
            raise CoverslipError(f"{problems[0]} This is the first of {len(problems):,} problems.")
        if problems:
            raise CoverslipError(problems[0])


class Planner:
    """With `by_case`, a row may name a case and no file. The uses in `ignoring` are not read."""

    def __init__(
        self,
        index: FileIndex,
        answers: Sequence[str],
        choices: Choices,
        *,
        by_case: bool = False,
        ignoring: Sequence[str] = (),
        private_titles: Collection[str] = (),
    ) -> None:
        self._index = index
        self._answers = answers
        self._choices = choices
        self._by_case = by_case
        self._ignoring = ignoring
        self._private_titles = private_titles
        self._changes = choices.changes_by_subject()
        self._meanings = {spelling.key(value): answer for value, answer in choices.labels.items()}
        self._usual_spellings: dict[str, str] = {}
        self._names_as_cases: set[str] = set()
        self._plan = Plan(takes_labels=bool(answers))

    def plan(self, tables: Sequence[ManifestTable]) -> Plan:
        for table in tables:
            self._add_table(table)
        self._add_files_without_row()
        self._take_typed_cases_as_names()
        self._merge_rows()
        subjects = [row.subject for row in self._plan.rows]
        titles = [title for table in tables for title in table.titles]
        self._plan.questions += self._choices.misses(titles, subjects)
        return self._plan

    def _add_table(self, table: ManifestTable) -> None:
        reader = ColumnReader(table, self._choices.columns, self._answers)
        columns = reader.read(self._index, needs_files=not self._by_case, private_titles=self._private_titles)
        self._plan.columns[table.name] = columns
        self._plan.questions += [f"{table.name}: {question} {CHOICE_ADVICE}" for question in reader.questions]
        uses = {column.use for column in columns}
        if "file" not in uses and not (self._by_case and uses & {"case", "name"}):
            cause = f"{table.name} has no column named 'file', and no other column names the slides."
            self._plan.questions.append(f"{cause} {CHOICE_ADVICE}")
            return
        if not table.rows:
            self._plan.questions.append(f"{table.name} has no rows below its header.")
        rows = [self._start_row(table.name, line, cells, columns) for line, cells in table.rows]
        found = self._index.find_all([row.cells["file"] for row in rows], table.folder)
        for row, paths in zip(rows, found, strict=True):
            self._finish_row(row, paths)

    def _start_row(self, table: str, line: int, cells: dict[str, str], columns: Sequence[Column]) -> PlannedRow:
        by_use = {"file": "", "case": "", "label": ""}
        details: dict[str, dict[str, str]] = {use: {} for use in ("name", *FURTHER_USES)}
        for column in columns:
            cell = cells[column.title]
            if column.use not in details:
                by_use[column.use] = cell
            elif parse_text(cell):
                details[column.use][column.title] = parse_text(cell)
        name = " ".join(details["name"].values())
        if name:
            details["private"][PATIENT_NAME] = name
        if name and not by_use["case"]:
            by_use["case"] = name
            self._names_as_cases.add(name_key(name))
        if by_use["file"] and by_use.get("folder"):
            by_use["file"] = f"{by_use['folder']}/{by_use['file']}"
        subject = by_use["file"] or by_use["case"] or f"line {line}"
        by_use |= self._changes.get(name_key(subject), {})
        by_use |= dict.fromkeys(self._ignoring, "")
        row = ManifestRow(details=details["keep"], private_details=details["private"])
        return PlannedRow(table, line, subject, by_use, row)

    def _finish_row(self, planned: PlannedRow, paths: list[Path]) -> None:
        self._plan.rows.append(planned)
        if len(paths) > 1:
            case_key = name_key(planned.cells["case"])
            paths = [path for path in paths if name_key(path.parent.name) == case_key] or paths
        found = ManifestRow(file=planned.cells["file"])
        if len(paths) == 1:
            found = ManifestRow(file=paths[0].name, path=str(paths[0]))
            planned.file = self._index.short_name(paths[0])
        planned.row = replace(planned.row, file=found.file, path=found.path)
        try:
            label = self._read_label(planned.cells["label"])
            planned.row = parse_row(planned.row, planned.cells | {"label": label}, self._answers)
        except CoverslipError as error:
            planned.problem = str(error)
        if len(paths) > 1:
            names = listed(map(self._index.short_name, paths[:5]))
            planned.problem = f"{found.file} fits several files ({names}). Name it with its folder and suffix."

    def _read_label(self, cell: str) -> str:
        if not cell:
            return ""
        if not self._answers:
            raise CoverslipError("Slides have no labels in this project. Keep that column with the case instead.")
        value = self._usual_spellings.setdefault(spelling.key(cell), cell)
        self._plan.labels.setdefault(value, None)
        try:
            answer = parse_label(self._meanings.get(spelling.key(cell), cell), self._answers)
        except CoverslipError as error:
            raise CoverslipError(f"{error} {LABEL_ADVICE}") from error
        self._plan.labels[value] = answer
        return answer

    def _add_files_without_row(self) -> None:
        named_paths = {planned.row.path for planned in self._plan.rows}
        for path in self._index.paths:
            if str(path) not in named_paths:
                name = self._index.short_name(path)
                cells = {"case": "", "label": ""} | self._changes.get(name_key(name), {}) | {"file": name}
                self._finish_row(PlannedRow("", 0, name, cells), [path])

    def _take_typed_cases_as_names(self) -> None:
        """Where the cases are names, so is one that the user types, unless it is a new number. It gets a code too."""
        if not self._names_as_cases:
            return
        for planned in self._plan.rows:
            case = planned.row.case
            if not case or "case" not in self._changes.get(name_key(planned.subject), {}):
                continue
            if name_key(case) in self._names_as_cases or not any(map(str.isdecimal, case)):
                private_details = planned.row.private_details | {PATIENT_NAME: case}
                planned.row = replace(planned.row, private_details=private_details)

    def _merge_rows(self) -> None:
        """Rows about the same file or case may add to each other, but not contradict."""
        merged: dict[tuple[str, str], tuple[int, ManifestRow]] = {}
        splits_by_case: dict[str, str] = {}
        for planned in self._plan.rows:
            row = planned.row
            if planned.problem or not self._says_something(planned):
                continue
            key = ("file", row.path or name_key(row.file)) if row.file else ("case", name_key(row.case))
            line, earlier = merged.get(key, (planned.line, row))
            try:
                merged[key] = (line, merge_rows(earlier, row))
                _require_one_split(row, splits_by_case)
            except CoverslipError as error:
                planned.problem = str(error)
        self._plan.merged_rows = list(merged.values())

    def _says_something(self, planned: PlannedRow) -> bool:
        if not planned.table:
            return bool(planned.row.case or planned.row.label)
        return bool(planned.row.file or (self._by_case and planned.row.case))


def _require_one_split(row: ManifestRow, splits_by_case: dict[str, str]) -> None:
    if row.case and row.split:
        first_split = splits_by_case.setdefault(name_key(row.case), row.split)
        if first_split != row.split:
            raise CoverslipError(f"Case {row.case} is in both {first_split} and {row.split}.")
