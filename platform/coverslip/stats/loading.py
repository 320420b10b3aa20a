"""Loads a study from tables of votes, truth and scores, made anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.stats.answer_scale import AnswerScale, Layout
from coverslip.stats.study import BINARY, EXPERT, NOT_CLASSIFIABLE, Model, Question, Reader, Study, Vote
from coverslip.stats.vote_tables import (
    CaseRow,
    VoteTable,
    read_by_case,
    read_votes,
    refuse_duplicates,
    refuse_strange_columns,
)
from coverslip.wording import counted, listed

__all__ = ["Layout", "load_study"]

MAX_MODELS = 30
MAX_GROUPS = 20
DEFAULT_THRESHOLD = 0.5


def load_study(
    votes: Path,
    *,
    truth: Path | None = None,
    scores: Path | None = None,
    layout: Layout | None = None,
    limit: int = 5_000_000,
) -> tuple[Study, list[str]]:
    """The study, and notes on what was assumed or passed over."""
    loader = _StudyLoader(read_votes(votes, limit), layout or Layout())
    study = loader.load(truth, scores)
    return study, loader.notes


class _Cell(NamedTuple):
    location: str
    text: str


@dataclass
class _ModelRows:
    """What a score table says about one model, by case."""

    name: str
    lines: dict[str, int] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)


class _StudyLoader:
    def __init__(self, table: VoteTable, layout: Layout) -> None:
        self.table = table
        self.layout = layout
        self.notes: list[str] = []
        self.scale = AnswerScale(table, layout, self.notes)

    def load(self, truth_path: Path | None, scores_path: Path | None) -> Study:
        table = self.table
        self._refuse_spreadsheet_errors()
        if table.wide and not self.layout.order:
            refuse_strange_columns(table, self.scale.non_answer_keys)
        truth_cells = self._truth_cells(truth_path)
        question = self.scale.infer_question([cell.text for cell in truth_cells.values()])
        unassisted, assisted = self._votes_by_arm()
        return Study(
            title=Path(table.name).stem,
            question=question,
            votes=unassisted,
            assisted=assisted,
            truth=self._parse_truth(truth_cells, question),
            cases=self._cases_with_votes(unassisted + assisted),
            readers=self._readers(),
            patients={table.cases.names[case]: patient for case, patient in table.patients.items()},
            models=self._read_models(scores_path, question) if scores_path else (),
        )

    def _refuse_spreadsheet_errors(self) -> None:
        codes = self.table.answers.by_key
        if faults := spelling.FAULTS & codes.keys():
            fault = min(faults)
            location = self.table.first_location(codes[fault])
            raise CoverslipError(f"{location}: {fault.upper()} is a spreadsheet's error, and no answer.")

    def _votes_by_arm(self) -> tuple[list[Vote], list[Vote]]:
        """The unassisted and the assisted votes."""
        table = self.table
        answers = self._parse_answers()
        columns = table.columns()
        kept = np.array([bool(answer) for answer in answers])[columns.answer]
        if not kept.any():
            raise CoverslipError(f"{table.name} has no votes below its header.")
        refuse_duplicates(table, kept)
        case_names = np.array(table.cases.names, object)
        reader_names = np.array(table.readers.names, object)
        answer_names = np.array(answers, object)
        seconds = np.array(table.seconds or [None] * len(kept), object)

        def votes_in(arm: int) -> list[Vote]:
            rows = kept & (columns.arm == arm)
            cases = case_names[columns.case[rows]]
            readers = reader_names[columns.reader[rows]]
            return list(map(Vote, cases, readers, answer_names[columns.answer[rows]], seconds[rows]))

        return votes_in(0), votes_in(1)

    def _parse_answers(self) -> list[str]:
        """The answer for each code of the table's answers, and empty text for a missing vote."""
        answers = []
        for key, code in self.table.answers.by_key.items():
            if key in self.scale.empty_keys:
                answers.append("")
            else:
                answers.append(self.scale.parse(self.table.answers.names[code], self.table.first_location(code)))
        return answers

    def _cases_with_votes(self, votes: list[Vote]) -> list[str]:
        """The other cases get a note."""
        cases = self.table.cases.names
        voted = {vote.case for vote in votes}
        self._note_cases_without_votes(self.table.name, [case for case in cases if case not in voted])
        return [case for case in cases if case in voted]

    def _note_cases_without_votes(self, file_name: str, cases: list[str]) -> None:
        if cases:
            self.notes.append(f"{file_name}: {counted(len(cases), 'case')} without votes: {listed(cases)}.")

    def _readers(self) -> list[Reader]:
        """The experts first, then by group and name."""
        groups = self._reader_groups()
        flagged = set(map(self._reader_code, self.layout.flagged))
        readers = []
        for code, name in enumerate(self.table.readers.names):
            flag = "supplied training labels" if code in flagged else ""
            readers.append(Reader(name, groups.get(code, EXPERT), flag))
        if all(reader.group != EXPERT for reader in readers):
            raise CoverslipError(f"No reader is in the group '{EXPERT}', which forms the consensus. Name its readers.")
        readers.sort(key=lambda reader: (reader.group != EXPERT, reader.group, spelling.natural_sort_key(reader.name)))
        return readers

    def _reader_groups(self) -> dict[int, str]:
        """The group by reader's code. The layout overrides the table."""
        stated = dict(self.table.groups)
        for name, group in self.layout.groups.items():
            stated[self._reader_code(name)] = group
        groups = {code: spelling.key(group).replace("experts", EXPERT) for code, group in stated.items()}
        if len(set(groups.values())) > MAX_GROUPS:
            raise CoverslipError(f"{self.table.name} has more than the limit of {MAX_GROUPS} groups of readers.")
        return groups

    def _reader_code(self, name: str) -> int:
        readers = self.table.readers
        code = readers.by_key.get(spelling.key(name))
        if code is None:
            raise CoverslipError(f"{self.table.name} has no reader '{name}'. It has: {listed(readers.names, 12)}.")
        return code

    def _match_cases(self, path: Path, rows: Iterator[CaseRow]) -> Iterator[tuple[int, CaseRow]]:
        """The rows about cases of the vote table, each with its case's code. The other rows get a note."""
        unknown_cases: dict[str, None] = {}
        any_matched = False
        for row in rows:
            code = self.table.cases.by_key.get(spelling.key(row.case))
            if code is None:
                unknown_cases[row.case] = None
            else:
                any_matched = True
                yield code, row
        if not any_matched:
            known = listed(self.table.cases.names, 3)
            raise CoverslipError(f"{path.name} names none of the cases in {self.table.name}, which are {known}.")
        self._note_cases_without_votes(path.name, list(unknown_cases))

    def _truth_cells(self, path: Path | None) -> dict[str, _Cell]:
        """The filled cells of the truth by case: from its own table, or else from the vote table."""
        cells = self._read_truth_table(path) if path else self._truth_in_vote_table()
        self.scale.allow_minus([cell.text for cell in cells.values()])
        filled = {case: cell for case, cell in cells.items() if not self.scale.is_empty(cell.text)}
        if path and not filled:
            raise CoverslipError(f"{path.name} has nothing in its column 'truth'.")
        return filled

    def _truth_in_vote_table(self) -> dict[str, _Cell]:
        cells = {}
        for code, (line, text) in self.table.truth.items():
            cells[self.table.cases.names[code]] = _Cell(f"{self.table.name}, line {line}", text)
        return cells

    def _read_truth_table(self, path: Path) -> dict[str, _Cell]:
        """Its patients are added to those of the vote table."""
        cells: dict[str, _Cell] = {}
        for code, row in self._match_cases(path, read_by_case(path, needs=("truth",), optional=("patient",))):
            case = self.table.cases.names[code]
            if case in cells:
                raise CoverslipError(f"{row.location}: a duplicate: case {row.case} is also in {cells[case].location}.")
            cells[case] = _Cell(row.location, row.cells["truth"])
            patient = spelling.key(row.cells["patient"])
            if patient not in spelling.EMPTY:
                self.table.patients.setdefault(code, patient)
        return cells

    def _parse_truth(self, cells: dict[str, _Cell], question: Question) -> dict[str, str]:
        truth = {}
        for case, cell in cells.items():
            answer = _parse_rating_truth(cell) if question.rating else self.scale.parse(cell.text, cell.location)
            if answer != NOT_CLASSIFIABLE:
                truth[case] = answer
        return truth

    def _read_models(self, path: Path, question: Question) -> list[Model]:
        models: dict[str, _ModelRows] = {}
        for code, row in self._match_cases(path, read_by_case(path, needs=("score", "answer"), optional=("model",))):
            name = spelling.tidy(row.cells["model"]) or "model"
            model = models.setdefault(spelling.key(name), _ModelRows(name))
            if len(models) > MAX_MODELS:
                raise CoverslipError(f"{row.location}: more than the limit of {MAX_MODELS} models.")
            case = self.table.cases.names[code]
            first_line = model.lines.setdefault(case, row.line)
            if first_line != row.line:
                problem = f"a duplicate: {name} already has case {case} in line {first_line}"
                raise CoverslipError(f"{row.location}: {problem}.")
            score = _parse_score(row)
            if score is not None:
                model.scores[case] = score
            if not self.scale.is_empty(row.cells["answer"]):
                model.answers[case] = self.scale.parse(row.cells["answer"], row.location)
        return [self._add_threshold(Model(rows.name, rows.answers, rows.scores), question) for rows in models.values()]

    def _add_threshold(self, model: Model, question: Question) -> Model:
        """Give a model that has only scores its threshold."""
        if model.answers or question.rating or len(question.answers) < 2:
            return model
        if question.positive is None:
            names = listed(question.answers, 12)
            raise CoverslipError(f"Say which answer a high score stands for (--positive): one of {names}.")
        if self.layout.threshold is not None:
            return replace(model, threshold=self.layout.threshold)
        if len(question.answers) == 2 and all(0 <= score <= 1 for score in model.scores.values()):
            self.notes.append(
                f"{model.name} calls scores from {DEFAULT_THRESHOLD} up positive. You can change that (--threshold)."
            )
            return replace(model, threshold=DEFAULT_THRESHOLD)
        self.notes.append(f"{model.name} has scores but no answers, so it gets a ROC curve and no verdict.")
        return model


def _parse_rating_truth(cell: _Cell) -> str:
    key = spelling.key(cell.text)
    if key not in spelling.YES_OR_NO:
        raise CoverslipError(f"{cell.location}: the truth of a rating is positive or negative, not '{cell.text}'.")
    negative, positive = BINARY
    return positive if key in spelling.YES else negative


def _parse_score(row: CaseRow) -> float | None:
    cell = row.cells["score"]
    score = spelling.number_in_cell(cell)
    if score is None and spelling.key(cell) not in spelling.EMPTY:
        raise CoverslipError(f"{row.location}: the score '{cell}' is not a number.")
    return score
