"""Reads what is known about each case beside its votes: its truth, its patient, and the results of models."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from coverslip.errors import CoverslipError
from coverslip.stats import column_names, spelling
from coverslip.stats.answer_scale import AnswerScale
from coverslip.stats.layout import MODEL, PATIENT, TRUTH
from coverslip.stats.study import BINARY, NOT_CLASSIFIABLE, Model, Question
from coverslip.stats.vote_table import CaseColumn
from coverslip.tables.reader import open_table
from coverslip.wording import counted, listed

MAX_MODELS = 30
DEFAULT_THRESHOLD = 0.5
OTHER_TITLES = {**column_names.TITLES_BY_ROLE, "answer": ("answer", "model answer")}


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
    titles = {name: OTHER_TITLES.get(name, (name,)) for name in (*needs, *optional)}
    with open_table(path, *(title for name in needs for title in titles[name])) as table:
        case_column = table.column(*column_names.CASE)
        if case_column is None:
            raise CoverslipError(f"{path.name} has no column named 'case'.")
        columns = {name: table.column(*titles[name]) for name in titles}
        for line, cells in table.rows:
            if not cells[case_column]:
                raise CoverslipError(f"{path.name}, line {line}: the row names no case.")
            values = {name: "" if column is None else cells[column] for name, column in columns.items()}
            yield CaseRow(path.name, line, cells[case_column], values)


class LocatedCell(NamedTuple):
    location: str
    text: str


@dataclass
class _ModelRows:
    """What a score table says about one model, by case."""

    name: str
    lines: dict[str, int] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


class CaseFacts:
    """Gathers them from the table of votes and from tables of their own, by the names of the cases."""

    def __init__(self, scale: AnswerScale, *, from_key: bool) -> None:
        """In a study's key, the truth and the model may be blank throughout."""
        self.scale = scale
        self.table = scale.table
        self.notes = scale.notes
        self.from_key = from_key
        self.patients: dict[str, str] = {}
        for case, cell in self._cells(self._only_column(PATIENT)).items():
            self._add_patient(case, cell.text)

    def _only_column(self, role: str) -> CaseColumn | None:
        columns = [column for column in self.table.case_columns if column.role == role]
        if len(columns) > 1:
            names = " and ".join(f"'{column.name}'" for column in columns)
            raise CoverslipError(f"{self.table.name}: which of {names} is the {role}? Ignore the others (--roles).")
        return columns[0] if columns else None

    def _cells(self, column: CaseColumn | None) -> dict[str, LocatedCell]:
        cells = {}
        for code, (line, text) in column.cells.items() if column else ():
            cells[self.table.cases.names[code]] = LocatedCell(self.table.location(line), text)
        return cells

    def _add_patient(self, case: str, cell: str) -> None:
        patient = spelling.key(cell)
        if patient not in spelling.EMPTY:
            self.patients.setdefault(case, patient)

    def note_cases_without_votes(self, file_name: str, cases: list[str]) -> None:
        if cases:
            self.notes.append(f"{file_name}: {counted(len(cases), 'case')} without votes: {listed(cases)}.")

    def _match_cases(self, path: Path, rows: Iterator[CaseRow]) -> Iterator[tuple[str, CaseRow]]:
        """The rows about cases of the vote table, each with its case's name there. The other rows get a note."""
        cases = self.table.cases
        unknown_cases: dict[str, None] = {}
        any_matched = False
        for row in rows:
            code = cases.by_key.get(spelling.key(row.case))
            if code is None:
                unknown_cases[row.case] = None
            else:
                any_matched = True
                yield cases.names[code], row
        if not any_matched:
            known = listed(cases.names, 3)
            raise CoverslipError(f"{path.name} names none of the cases in {self.table.name}, which are {known}.")
        self.note_cases_without_votes(path.name, list(unknown_cases))

    def truth_cells(self, path: Path | None) -> dict[str, LocatedCell]:
        """The filled cells of the truth: from its own table, or else from the vote table."""
        column = self._only_column(TRUTH)
        if path and column:
            self.notes.append(f"The truth is from {path.name}, and not from '{column.name}' in {self.table.name}.")
        cells = self._read_truth_table(path) if path else self._cells(column)
        self.scale.allow_minus([cell.text for cell in cells.values()])
        filled = {case: cell for case, cell in cells.items() if not self.scale.is_empty(cell.text)}
        if path and not filled and not self.from_key:
            raise CoverslipError(f"{path.name} has nothing in its column 'truth'.")
        return filled

    def _read_truth_table(self, path: Path) -> dict[str, LocatedCell]:
        cells: dict[str, LocatedCell] = {}
        for case, row in self._match_cases(path, read_by_case(path, needs=(TRUTH,), optional=(PATIENT,))):
            if case in cells:
                raise CoverslipError(f"{row.location}: a duplicate: case {row.case} is also in {cells[case].location}.")
            cells[case] = LocatedCell(row.location, row.cells[TRUTH])
            self._add_patient(case, row.cells[PATIENT])
        return cells

    def parse_truth(self, cells: dict[str, LocatedCell], question: Question) -> dict[str, str]:
        truth = {}
        for case, cell in cells.items():
            answer = _parse_rating_truth(cell) if question.rating else self.scale.parse(cell.text, cell.location)
            if answer != NOT_CLASSIFIABLE:
                truth[case] = answer
        return truth

    def models(self, path: Path | None, question: Question) -> list[Model]:
        """Those of the table of scores, and then those in the table of votes."""
        models = self._read_score_table(path) if path else []
        for column in self.table.case_columns:
            if column.role == MODEL:
                models.append(self._model_in_column(column, question))
        if len(models) > MAX_MODELS:
            raise CoverslipError(f"There are more than the limit of {MAX_MODELS} models.")
        if len({spelling.key(model.name) for model in models}) < len(models):
            raise CoverslipError(f"A model is in both tables. Ignore the one in {self.table.name} (--roles).")
        return [self._add_threshold(model, question) for model in models]

    def _model_in_column(self, column: CaseColumn, question: Question) -> Model:
        """The column holds scores if it has numbers that are no answers."""
        cells = {case: cell for case, cell in self._cells(column).items() if not self.scale.is_empty(cell.text)}
        texts = {cell.text for cell in cells.values()}
        unknown = [text for text in texts if question.rating or self.scale.find(text) is None]
        if all(spelling.number_in_cell(text) is None for text in unknown):
            return Model(
                column.name, {case: self.scale.parse(cell.text, cell.location) for case, cell in cells.items()}
            )
        return Model(column.name, scores={case: _parse_score(cell) for case, cell in cells.items()})

    def _read_score_table(self, path: Path) -> list[Model]:
        models: dict[str, _ModelRows] = {}
        rows = read_by_case(path, needs=("score", "answer"), optional=("model", "seen_by_model"))
        for case, row in self._match_cases(path, rows):
            if self.from_key and not any(row.cells.values()):
                continue
            name = spelling.tidy(row.cells["model"]) or "model"
            model = models.setdefault(spelling.key(name), _ModelRows(name))
            if len(models) > MAX_MODELS:
                raise CoverslipError(f"{row.location}: more than the limit of {MAX_MODELS} models.")
            first_line = model.lines.setdefault(case, row.line)
            if first_line != row.line:
                problem = f"a duplicate: {name} already has case {case} in line {first_line}"
                raise CoverslipError(f"{row.location}: {problem}.")
            if spelling.key(row.cells["score"]) not in spelling.EMPTY:
                model.scores[case] = _parse_score(LocatedCell(row.location, row.cells["score"]))
            if not self.scale.is_empty(row.cells["answer"]):
                model.answers[case] = self.scale.parse(row.cells["answer"], row.location)
            if spelling.key(row.cells["seen_by_model"]) in spelling.YES:
                model.left_out.append(case)
        return [Model(rows.name, rows.answers, rows.scores, left_out=rows.left_out) for rows in models.values()]

    def _add_threshold(self, model: Model, question: Question) -> Model:
        """Give a model that has only scores its threshold."""
        threshold = self.scale.layout.threshold
        if model.answers and threshold is not None:
            self.notes.append(f"{model.name} has answers of its own, so they count and not the threshold.")
        if model.answers or not model.scores or question.rating or len(question.answers) < 2:
            return model
        if question.positive is None:
            names = listed(question.answers, 12)
            raise CoverslipError(f"Say which answer a high score stands for (--positive): one of {names}.")
        if threshold is not None:
            return replace(model, threshold=threshold)
        if len(question.answers) == 2 and all(0 <= score <= 1 for score in model.scores.values()):
            self.notes.append(
                f"{model.name} calls scores from {DEFAULT_THRESHOLD} up positive. You can change that (--threshold)."
            )
            return replace(model, threshold=DEFAULT_THRESHOLD)
        self.notes.append(f"{model.name} has scores but no answers, so it gets a ROC curve and no verdict.")
        return model


def _parse_rating_truth(cell: LocatedCell) -> str:
    key = spelling.key(cell.text)
    if key not in spelling.YES_OR_NO:
        raise CoverslipError(f"{cell.location}: the truth of a rating is positive or negative, not '{cell.text}'.")
    negative, positive = BINARY
    return positive if key in spelling.YES else negative


def _parse_score(cell: LocatedCell) -> float:
    score = spelling.number_in_cell(cell.text)
    if score is None:
        raise CoverslipError(f"{cell.location}: the score '{cell.text}' is not a number.")
    return score
