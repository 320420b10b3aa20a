"""Works out a vote table's answers and their order, and which answer each cell stands for."""

from collections.abc import Collection, Mapping

import numpy as np

from coverslip.errors import CoverslipError
from coverslip.stats import spelling
from coverslip.stats.layout import ANSWER, MISSING_VOTE, Layout
from coverslip.stats.study import NOT_CLASSIFIABLE, Question, Scale
from coverslip.stats.vote_table import VoteTable
from coverslip.wording import listed

MAX_ANSWERS = 200
LONE_ANSWER_VOTES = 20
"""From this many votes to an answer on average, an answer with a single vote is worth a note."""


class AnswerScale:
    """The answers of a vote table. What it assumes is appended to `notes`.

    Throughout, a key is a cell's `spelling.key`, and a dictionary of answers maps keys to the names that are shown.
    """

    def __init__(self, table: VoteTable, layout: Layout, notes: list[str]) -> None:
        self.table = table
        self.layout = layout
        self.notes = notes
        if len(set(map(spelling.key, layout.order))) < len(layout.order):
            raise CoverslipError("The order names an answer twice.")
        self.unclassifiable_keys = spelling.UNCLASSIFIABLE.union(map(spelling.key, layout.not_classifiable)) - {""}
        self.answers: dict[str, str] = {}
        for name in (*layout.order, *layout.unordered):
            if spelling.key(name) not in self.unclassifiable_keys or layout.meanings.get(name) == ANSWER:
                self.answers[spelling.key(name)] = spelling.tidy(name)
        self.empty_keys = spelling.EMPTY - set(self.answers) - self.unclassifiable_keys
        self.allow_minus(table.answers.by_key)
        self.stated_keys = set(self.answers)
        """The answers that the user has named, so that they are not questioned."""
        if layout.positive:
            self.stated_keys.add(spelling.key(layout.positive))
        self.aliases: dict[str, str] = {}
        """The name of the answer that a key stands for."""
        for cell, meaning in layout.meanings.items():
            self._add_meaning(spelling.key(cell), meaning)

    def _add_meaning(self, key: str, meaning: str) -> None:
        meaning_key = spelling.key(meaning)
        if key == NOT_CLASSIFIABLE and meaning_key == ANSWER:
            return
        self.empty_keys -= {key}
        self.unclassifiable_keys -= {key}
        if meaning_key in (MISSING_VOTE, ""):
            self.empty_keys |= {key}
        elif meaning_key in spelling.UNCLASSIFIABLE:
            self.unclassifiable_keys |= {key}
        elif meaning_key in (ANSWER, key):
            self.stated_keys.add(key)
        else:
            self.aliases[key] = spelling.tidy(meaning)
            self.stated_keys.add(meaning_key)

    @property
    def non_answer_keys(self) -> frozenset[str]:
        return self.empty_keys | self.unclassifiable_keys

    def meaning(self, key: str) -> str:
        """What a key stands for, as a value of `Layout.meanings`."""
        if key in self.empty_keys:
            return MISSING_VOTE
        if key in self.unclassifiable_keys:
            return NOT_CLASSIFIABLE
        return self.aliases.get(key, ANSWER)

    def allow_minus(self, cells: Collection[str]) -> None:
        """Where "+" is among the cells, "-" is an answer and not a missing one."""
        if "+" in cells and "-" not in self.layout.meanings:
            self.empty_keys -= {"-"}

    def is_empty(self, cell: str) -> bool:
        return spelling.key(cell) in self.empty_keys

    def parse(self, cell: str, location: str) -> str:
        """The answer that a cell stands for, once `infer_question` has run. An unknown one is named by `location`."""
        answer = self.find(cell)
        if answer is None:
            raise CoverslipError(
                f"{location}: '{cell}' is unknown. The answers are: {listed(self.answers.values(), 12)}. "
                "If there are others, name them all (--order)."
            )
        return answer

    def find(self, cell: str) -> str | None:
        """Like `parse`, but None for an unknown answer."""
        key = spelling.key(self.aliases.get(spelling.key(cell), cell))
        if key in self.unclassifiable_keys:
            return NOT_CLASSIFIABLE
        return self.answers.get(key) or self.answers.get(_find_synonym(key, self.answers, self.layout.positive))

    def infer_question(self, truth_cells: Collection[str]) -> Question:
        """Settle the answers, from the layout or else from the votes and the truth."""
        layout = self.layout
        truths = self._only_answers({spelling.key(cell): cell for cell in truth_cells})
        if not layout.order:
            given = self._infer_answers(truths)
            self.answers = {key: given[key] for key in self._sort_unlisted(given)} | self.answers
        rating = layout.ratings or self._looks_like_ratings(truths)
        if rating and not layout.ratings:
            self.notes.append("The truth is yes or no and the answers are grades, so they were read as ratings.")
        positive = self._positive_answer()
        return Question(
            answers=list(self.answers.values()),
            scale=self._scale(),
            positive=None if rating else positive,
            unordered=[self.parse(name, "An unordered answer") for name in layout.unordered],
            values=[] if layout.order else _numeric_values(self.answers),
            rating=rating,
        )

    @property
    def _is_ordinal(self) -> bool:
        return self.layout.scale == "ordinal" or self.layout.ratings

    def _scale(self) -> Scale:
        if self._is_ordinal:
            return "ordinal"
        return "binary" if len(self.answers) == 2 else "nominal"

    def _looks_like_ratings(self, truths: dict[str, str]) -> bool:
        """Whether the answers are grades, and the truth is a yes or no that is not among them."""
        if not self._is_ordinal or len(self.answers) <= 2 or self.layout.positive:
            return False
        return _are_yes_or_no(truths) and not truths.keys() <= self.answers.keys()

    def _positive_answer(self) -> str | None:
        if self.layout.positive:
            stated = self.parse(self.layout.positive, "The positive answer")
            if stated:
                return stated
        return self.answers.get(spelling.guess_positive(self.answers) or "")

    def _only_answers(self, names: dict[str, str]) -> dict[str, str]:
        non_answers = self.non_answer_keys
        answers: dict[str, str] = {}
        for key, name in names.items():
            if key in self.aliases:
                answers.setdefault(spelling.key(self.aliases[key]), self.aliases[key])
            else:
                answers[key] = name
        return {key: name for key, name in answers.items() if key not in non_answers}

    def _infer_answers(self, truths: dict[str, str]) -> dict[str, str]:
        """The answers of a table for which nobody has listed them."""
        cells = self.table.answers
        given = self._only_answers(dict(zip(cells.by_key, cells.names, strict=True)))
        if len(given) > MAX_ANSWERS:
            raise CoverslipError(f"{self.table.name} has {len(given):,} different answers; the limit is {MAX_ANSWERS}.")
        self._note_lone_answers(given)
        if _are_yes_or_no(given):
            given = _merge_yes_no_spellings(given)
        if len(given) < 2:
            return self._add_missing_answer(given, truths)
        if not self._is_ordinal and _are_yes_or_no(truths) and spelling.guess_positive(truths):
            in_truth = {key: name for key, name in given.items() if key in truths}
            if len(in_truth) == 2 and not _are_numbers(given):
                return in_truth  # any other answer is then refused as unknown
        return given

    def _add_missing_answer(self, given: dict[str, str], truths: dict[str, str]) -> dict[str, str]:
        """Where all votes are the same, the other answer may appear only in the truth or the options."""
        candidates = {}
        if self.layout.positive:
            candidates[spelling.key(self.layout.positive)] = self.layout.positive
        candidates.update(truths)
        answers = dict(given)
        for key, name in candidates.items():
            if len(answers) < 2 and not _find_synonym(key, answers):
                answers[key] = name
        return answers

    def _note_lone_answers(self, given: dict[str, str]) -> None:
        codes = self.table.answers.by_key
        totals = np.bincount(self.table.columns().answer)
        counts = {key: int(totals[codes[key]]) for key in given if key not in self.stated_keys}
        if len(given) <= 2 or totals.sum() < LONE_ANSWER_VOTES * len(given):
            return
        for key, count in counts.items():
            if count == 1:
                location = self._first_location(key)
                self.notes.append(f"{location}: '{given[key]}' was given only once, and counts as an answer.")

    def _sort_unlisted(self, given: dict[str, str]) -> list[str]:
        """The keys that the layout does not list: numbers by value, no before yes, and other words by name."""
        keys = [key for key in given if key not in self.answers]
        if _are_numbers(keys):
            return sorted(keys, key=lambda key: spelling.number_in_cell(key) or 0)
        if positive := spelling.guess_positive(keys):
            return sorted(keys, key=lambda key: key == positive)
        if len(keys) > 2 and self._is_ordinal:
            word = next(key for key in keys if spelling.number_in_cell(key) is None)
            raise CoverslipError(
                f"{self._first_location(word)}: '{given[word]}' is no number, "
                f"so give the order (--order) of: {listed(given.values(), 12)}."
            )
        return sorted(keys, key=spelling.natural_sort_key)

    def _first_location(self, key: str) -> str:
        code = self.table.answers.by_key.get(key)
        return self.table.name if code is None else self.table.first_location(code)


def _are_yes_or_no(keys: Collection[str]) -> bool:
    return bool(keys) and set(keys) <= spelling.YES_OR_NO


def _are_numbers(keys: Collection[str]) -> bool:
    return None not in map(spelling.number_in_cell, keys)


def _numeric_values(keys: Collection[str]) -> list[float]:
    """The answers as numbers, or nothing unless all are."""
    if not _are_numbers(keys):
        return []
    return [spelling.number_in_cell(key) or 0.0 for key in keys]


def _merge_yes_no_spellings(answers: dict[str, str]) -> dict[str, str]:
    """Keep the first word for yes and the first word for no."""
    first_keys = {}
    for key in reversed(answers):
        first_keys[key in spelling.YES] = key
    return {key: answers[key] for key in first_keys.values()}


def _find_synonym(key: str, answers: Mapping[str, str], stated_positive: str | None = None) -> str:
    """The key of the yes-or-no answer that says the same as `key`, as "positive" does for 1, or else empty text."""
    if key in answers:
        return key
    if key not in spelling.YES_OR_NO or len(answers) > 2:
        return ""
    if _are_numbers([key, *answers]):  # 1 is not the grade 2
        return ""
    says_yes = key in spelling.YES
    positive = spelling.guess_positive(answers) or spelling.key(stated_positive or "")
    if len(answers) == 2 and positive in answers:
        [negative] = answers.keys() - {positive}
        return positive if says_yes else negative
    if len(answers) == 1:
        [only_answer] = answers
        if only_answer in (spelling.YES if says_yes else spelling.NO):
            return only_answer
    return ""
