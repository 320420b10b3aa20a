"""A study from tables of votes, truth and scores, made anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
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

MOST_ANSWERS = 200
MOST_MODELS = 30
MOST_GROUPS = 20
USUAL_THRESHOLD = 0.5
LONE_AMONG = 20
"""From this many votes to an answer on average, an answer with a single vote is worth a note."""

Cell = tuple[str, str]
"""Where a cell is, and its text."""


@dataclass(frozen=True)
class Layout:
    """What the tables do not say themselves. Answers and readers may be spelt in any letter case."""

    scale: str = "nominal"
    order: Sequence[str] = ()
    unordered: Sequence[str] = ()
    positive: str | None = None
    not_classifiable: Sequence[str] = ()
    ratings: bool = False
    groups: Mapping[str, str] = field(default_factory=dict)
    """Reader to group."""
    flagged: Sequence[str] = ()
    threshold: float | None = None


def load_study(
    votes: Path,
    *,
    truth: Path | None = None,
    scores: Path | None = None,
    layout: Layout | None = None,
    limit: int = 5_000_000,
) -> tuple[Study, list[str]]:
    """The study, and notes on what was assumed or passed over."""
    loader = _Loader(read_votes(votes, limit), layout or Layout())
    return loader.study(truth, scores), loader.notes


class _Loader:
    def __init__(self, table: VoteTable, layout: Layout) -> None:
        self.table, self.layout, self.notes = table, layout, list[str]()
        self.answers = {spelling.key(name): spelling.tidy(name) for name in (*layout.order, *layout.unordered)}
        """By key."""
        if len({*map(spelling.key, layout.order)}) < len(layout.order):
            raise CoverslipError("The order names an answer twice.")
        self.unclassifiable = (spelling.UNCLASSIFIABLE | {*map(spelling.key, layout.not_classifiable)}) - {""}
        self.empty = spelling.EMPTY - {*self.answers} - self.unclassifiable
        self.empty -= {"-"} if "+" in table.answers.by_key else set()

    def study(self, truth_path: Path | None, scores: Path | None) -> Study:
        for fault in sorted(spelling.FAULTS & self.table.answers.by_key.keys()):
            where = self._first_place(self.table.answers.by_key[fault])
            raise CoverslipError(f"{where}: {fault.upper()} is a spreadsheet's error, and no answer.")
        if self.table.wide and not self.layout.order:
            refuse_strange_columns(self.table, self.empty | self.unclassifiable)
        truth_cells = self._truth_cells(truth_path)
        question = self._question({spelling.key(text): text for _, text in truth_cells.values()})
        first, second = self._votes()
        truth = {case: self._truth(cell, question) for case, cell in truth_cells.items()}
        cases, voted = self.table.cases.names, {vote.case for arm in (first, second) for vote in arm}
        if unvoted := [case for case in cases if case not in voted]:
            self.notes.append(f"{self.table.name}: {counted(len(unvoted), 'case')} without votes: {listed(unvoted)}.")
        return Study(
            title=Path(self.table.name).stem,
            question=question,
            votes=first,
            assisted=second,
            cases=[case for case in cases if case in voted],
            readers=self._readers(),
            patients={cases[case]: patient for case, patient in self.table.patients.items()},
            truth={case: answer for case, answer in truth.items() if answer != NOT_CLASSIFIABLE},
            models=self._models(scores, question) if scores else (),
        )

    def _question(self, truths: dict[str, str]) -> Question:
        layout, table, passed_over = self.layout, self.table, self.empty | self.unclassifiable
        self.answers = {key: name for key, name in self.answers.items() if key not in self.unclassifiable}
        given = {key: table.answers.names[code] for key, code in table.answers.by_key.items() if key not in passed_over}
        truths = {key: text for key, text in truths.items() if key not in passed_over}
        yes_or_no = bool(truths) and {*truths} <= spelling.YES | spelling.NO
        if not layout.order:
            if len(given) > MOST_ANSWERS:
                raise CoverslipError(f"{table.name} has {len(given):,} different answers; the limit is {MOST_ANSWERS}.")
            self._check_spelling(given)
            if {*given} <= spelling.YES | spelling.NO:  # the first spelling of each
                given = dict({key in spelling.YES: (key, given[key]) for key in reversed(given)}.values())
            if len(given) < 2:  # the other answer may appear only in the truth or the options
                extra = {spelling.key(layout.positive): layout.positive} if layout.positive else {}
                for key, name in (extra | truths).items():
                    given |= {} if len(given) > 1 or _synonym(key, given) else {key: name}
            elif yes_or_no and layout.scale == "nominal" and spelling.positive_of(truths):
                known = {key: name for key, name in given.items() if key in truths}
                numeric = all(spelling.number(key) is not None for key in given)
                given = known if len(known) == 2 and not numeric else given  # the rest are then named as unknown
            self.answers = {key: given[key] for key in self._sorted(given)} | self.answers

        keys, ordinal = list(self.answers), layout.scale == "ordinal" or layout.ratings
        graded = ordinal and len(keys) > 2 and yes_or_no and not layout.positive
        rating = layout.ratings or (graded and not {*truths} <= {*keys})
        if rating and not layout.ratings:
            self.notes.append("The truth is yes or no and the answers are grades, so they were read as ratings.")
        positive = self._answer(("The positive answer", layout.positive)) if layout.positive else None
        positive = positive or self.answers.get(spelling.positive_of(keys) or "")
        numbers = [spelling.number(key) for key in keys]
        return Question(
            answers=list(self.answers.values()),
            scale="ordinal" if ordinal else "binary" if len(keys) == 2 else "nominal",
            positive=None if rating else positive,
            unordered=[self._answer(("An unordered answer", name)) for name in layout.unordered],
            values=[] if layout.order or None in numbers else [each or 0.0 for each in numbers],
            rating=rating,
        )

    def _check_spelling(self, given: dict[str, str]) -> None:
        """Where nobody has listed the answers, a misspelt one would pass for one more."""
        codes, totals = self.table.answers.by_key, np.bincount(self.table.columns()[3])
        counts = {key: int(totals[codes[key]]) for key in given if key not in self.answers}
        if slip := spelling.misspelt(counts):
            typed, meant = slip
            raise CoverslipError(
                f"{self._first_place(codes[typed])}: '{given[typed]}' is unknown, and looks like a misspelling of "
                f"'{given.get(meant, meant)}'. Correct it or, if it is meant, name all answers (--order)."
            )
        if len(counts) > 2:
            self.notes += [
                f"{self._first_place(codes[key])}: '{given[key]}' was given only once, and counts as an answer."
                for key, count in counts.items()
                if count == 1 and totals.sum() >= LONE_AMONG * len(counts)
            ]

    def _sorted(self, given: dict[str, str]) -> list[str]:
        keys = [key for key in given if key not in self.answers]
        if all(spelling.number(key) is not None for key in keys):
            return sorted(keys, key=lambda key: spelling.number(key) or 0)
        if positive := spelling.positive_of(keys):
            return sorted(keys, key=positive.__eq__)
        if len(keys) > 2 and (self.layout.scale == "ordinal" or self.layout.ratings):
            word = next(key for key in keys if spelling.number(key) is None)
            where, names = self._first_place(self.table.answers.by_key[word]), listed(given.values(), 12)
            raise CoverslipError(f"{where}: '{given[word]}' is no number, so give the order (--order) of: {names}.")
        return sorted(keys, key=spelling.natural)

    def _first_place(self, answer: int) -> str:
        line, _, _, answers, _ = self.table.columns()
        return f"{self.table.name}, line {line[(answers == answer).argmax()]}"

    def _answer(self, cell: Cell) -> str:
        where, text = cell
        key = spelling.key(text)
        if key in self.unclassifiable:
            return NOT_CLASSIFIABLE
        if (
            found := self.answers.get(key) or self.answers.get(_synonym(key, self.answers, self.layout.positive))
        ) is None:
            raise CoverslipError(
                f"{where}: '{text}' is unknown. The answers are: {listed(self.answers.values(), 12)}. "
                "If there are others, name them all (--order)."
            )
        return found

    def _votes(self) -> list[list[Vote]]:
        table = self.table
        answers = [
            "" if key in self.empty else self._answer((self._first_place(code), table.answers.names[code]))
            for key, code in table.answers.by_key.items()
        ]
        _, case, reader, answer, arm = table.columns()
        kept = np.array([bool(name) for name in answers])[answer]
        if not kept.any():
            raise CoverslipError(f"{table.name} has no votes below its header.")
        refuse_duplicates(table, kept)
        named = [np.array(names, object) for names in (table.cases.names, table.readers.names, answers)]
        seconds = np.array(table.seconds or [None] * len(case), object)
        return [
            list(map(Vote, named[0][case[own]], named[1][reader[own]], named[2][answer[own]], seconds[own]))
            for own in (kept & (arm == 0), kept & (arm == 1))
        ]

    def _readers(self) -> list[Reader]:
        readers = self.table.readers

        def code_of(name: str) -> int:
            if (code := readers.by_key.get(spelling.key(name))) is None:
                raise CoverslipError(f"{self.table.name} has no reader '{name}'. It has: {listed(readers.names, 12)}.")
            return code

        groups = self.table.groups | {code_of(name): group for name, group in self.layout.groups.items()}
        groups = {code: spelling.key(group).replace("experts", EXPERT) for code, group in groups.items()}
        if len({*groups.values()}) > MOST_GROUPS:
            raise CoverslipError(f"{self.table.name} has more than the limit of {MOST_GROUPS} groups of readers.")
        flagged = set(map(code_of, self.layout.flagged))
        found = [
            Reader(name, groups.get(code, EXPERT), "supplied training labels" if code in flagged else "")
            for code, name in enumerate(readers.names)
        ]
        if all(reader.group != EXPERT for reader in found):
            raise CoverslipError(f"No reader is in the group '{EXPERT}', which forms the consensus. Name its readers.")
        return sorted(found, key=lambda reader: (reader.group != EXPERT, reader.group, spelling.natural(reader.name)))

    def _matched(self, path: Path, rows: Iterator[CaseRow]) -> Iterator[tuple[str, int, CaseRow]]:
        """The rows about cases of the votes, with where each is and its case."""
        strangers, matched = dict[str, None](), False
        for row in rows:
            if (case := self.table.cases.by_key.get(spelling.key(row.case))) is None:
                strangers[row.case] = None
            else:
                matched = True
                yield f"{path.name}, line {row.line}", case, row
        if not matched:
            known = listed(self.table.cases.names, 3)
            raise CoverslipError(f"{path.name} names none of the cases in {self.table.name}, which are {known}.")
        if strangers:
            self.notes.append(f"{path.name}: {counted(len(strangers), 'case')} without votes: {listed(strangers)}.")

    def _truth_cells(self, path: Path | None) -> dict[str, Cell]:
        table, names = self.table, self.table.cases.names
        cells = {names[case]: (f"{table.name}, line {line}", text) for case, (line, text) in table.truth.items()}
        if path:
            cells = {}
            for where, case, row in self._matched(path, read_by_case(path, needs=("truth",), optional=("patient",))):
                if names[case] in cells:
                    raise CoverslipError(f"{where}: a duplicate: case {row.case} is also in {cells[names[case]][0]}.")
                cells[names[case]] = (where, row.cells["truth"])
                if (patient := spelling.key(row.cells["patient"])) not in spelling.EMPTY:
                    table.patients.setdefault(case, patient)
        if any(text == "+" for _, text in cells.values()):
            self.empty -= {"-"}
        cells = {case: cell for case, cell in cells.items() if spelling.key(cell[1]) not in self.empty}
        if path and not cells:
            raise CoverslipError(f"{path.name} has nothing in its column 'truth'.")
        return cells

    def _truth(self, cell: Cell, question: Question) -> str:
        if not question.rating:
            return self._answer(cell)
        if (key := spelling.key(cell[1])) not in spelling.YES | spelling.NO:
            raise CoverslipError(f"{cell[0]}: the truth of a rating is positive or negative, not '{cell[1]}'.")
        return BINARY[key in spelling.YES]

    def _models(self, path: Path, question: Question) -> list[Model]:
        found: dict[str, tuple[str, dict[str, int], dict[str, float], dict[str, str]]] = {}
        for where, code, row in self._matched(path, read_by_case(path, needs=("score", "answer"), optional=("model",))):
            name, case = spelling.tidy(row.cells["model"]) or "model", self.table.cases.names[code]
            _, lines, scores, answers = found.setdefault(spelling.key(name), (name, {}, {}, {}))
            if len(found) > MOST_MODELS:
                raise CoverslipError(f"{where}: more than the limit of {MOST_MODELS} models.")
            if lines.setdefault(case, row.line) != row.line:
                raise CoverslipError(f"{where}: a duplicate: {name} already has case {case} in line {lines[case]}.")
            if (score := spelling.number(row.cells["score"])) is not None:
                scores[case] = score
            elif spelling.key(row.cells["score"]) not in spelling.EMPTY:
                raise CoverslipError(f"{where}: the score '{row.cells['score']}' is not a number.")
            if spelling.key(row.cells["answer"]) not in self.empty:
                answers[case] = self._answer((where, row.cells["answer"]))
        return [self._called(Model(name, answers, scores), question) for name, _, scores, answers in found.values()]

    def _called(self, model: Model, question: Question) -> Model:
        """Gives a model that has only scores its threshold."""
        if model.answers or question.rating or len(question.answers) < 2:
            return model
        if question.positive is None:
            names = listed(question.answers, 12)
            raise CoverslipError(f"Say which answer a high score stands for (--positive): one of {names}.")
        if self.layout.threshold is not None:
            return replace(model, threshold=self.layout.threshold)
        if len(question.answers) == 2 and all(0 <= score <= 1 for score in model.scores.values()):
            self.notes.append(
                f"{model.name} calls scores from {USUAL_THRESHOLD} up positive. You can change that (--threshold)."
            )
            return replace(model, threshold=USUAL_THRESHOLD)
        self.notes.append(f"{model.name} has scores but no answers, so it gets a ROC curve and no verdict.")
        return model


def _synonym(key: str, answers: Mapping[str, str], stated: str | None = None) -> str:
    """The answer of a yes-or-no question that says the same, as "positive" does for a truth of 1."""
    if key in answers or key not in spelling.YES | spelling.NO or len(answers) > 2:
        return key if key in answers else ""
    if all(spelling.number(each) is not None for each in (key, *answers)):  # 1 is not the grade 2
        return ""
    positive = spelling.positive_of(answers) or spelling.key(stated or "")
    if len(answers) == 2 and positive in answers:
        return next(each for each in answers if (each == positive) == (key in spelling.YES))
    side = spelling.YES if key in spelling.YES else spelling.NO
    return next((each for each in answers if each in side), "") if len(answers) == 1 else ""
