"""Finds the cells of a table of votes that would pass for one more answer, but may mean something else."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from coverslip.stats import spelling
from coverslip.stats.answer_scale import MAX_ANSWERS, AnswerScale
from coverslip.stats.layout import ANSWER
from coverslip.stats.table_contents import FoundAnswer

NO_DECISION = frozenset(
    """
    none|nil|<na>|n.a|n.d|n/d|nd|nc|n/c|missing|blank|empty|skip|skipped|no answer|no vote|not done|not read|not rated|
    not available|not applicable|not assessed|not assessable|not evaluable|unevaluable|unreadable|undefined|unknown|
    unsure|not sure|uncertain|unclear|undecided|undetermined|indeterminate|inconclusive|equivocal|maybe|don't know|
    don’t know|dont know|do not know|idk|cannot tell|can't tell|cannot say|cannot determine|cannot be determined|
    --|---|abstain|k.a|unklar|unsicher|unbekannt|fraglich|fehlt|nicht beurteilbar
    """.replace("\n    ", "").split("|")
)
GRADES_ABOVE_NONE = frozenset({"mild", "moderate", "severe", "marked", "few", "many", "low", "high", "weak", "strong"})
GRADE = re.compile(r"[<>≤≥]=? ?[\d.,]+ ?%?|\d+ ?[a-d+]")  # such as <1, 2a and 3+
MISSING_CODES = frozenset({"9", "88", "98", "99", "999", "9999", "-9", "-99", "-999"})


def is_no_decision(key: str) -> bool:
    """Whether a cell, on its own, reads as if the reader had not decided."""
    return key in NO_DECISION or not key.strip("?._/ ")


def found_answers(scale: AnswerScale) -> list[FoundAnswer]:
    """Each distinct cell of the scale's table, with its meaning and any doubt about it."""
    table = scale.table
    totals = np.bincount(table.columns().answer, minlength=len(table.answers.names))
    found = {}
    for key, code in table.answers.by_key.items():
        found[key] = FoundAnswer(table.answers.names[code], int(totals[code]), scale.meaning(key))
    counts = {key: answer.votes for key, answer in found.items() if answer.meaning == ANSWER}
    if not scale.layout.order and len(counts) <= MAX_ANSWERS:
        for key, doubt in _doubts(counts).items():
            if key not in scale.stated_keys:
                found[key].doubt = doubt
                found[key].location = table.first_location(table.answers.by_key[key])
    return sorted(found.values(), key=lambda answer: spelling.natural_sort_key(answer.name))


def _doubts(counts: Mapping[str, int]) -> dict[str, str]:
    """A later reason replaces an earlier one, as it says more."""
    doubts = dict.fromkeys(_words_among_numbers(counts), "is no number, unlike the other answers")
    doubts |= dict.fromkeys(_beside_yes_and_no(counts), "is neither yes nor no, unlike the other answers")
    doubts |= dict.fromkeys(_missing_codes(counts), "is far from the other numbers, like a code for a missing vote")
    for key in filter(is_no_decision, counts):
        if key != "none" or GRADES_ABOVE_NONE.isdisjoint(counts):
            doubts[key] = "may say that the reader gave no answer"
    for typed, meant in spelling.find_typos(counts).items():
        doubts[typed] = f"is unknown, and looks like a misspelling of '{meant}'"
    return doubts


def _is_minority(keys: Collection[str], counts: Mapping[str, int]) -> bool:
    return 2 * sum(counts[key] for key in keys) < sum(counts.values())


def _words_among_numbers(counts: Mapping[str, int]) -> list[str]:
    """Such as "lost", "about 2" and "2-3"."""
    numbers = {key for key in counts if spelling.number_in_cell(key) is not None}
    words = [key for key in counts if key not in numbers and not GRADE.fullmatch(key)]
    if numbers <= spelling.YES_OR_NO:
        words = [word for word in words if word not in spelling.YES_OR_NO]
    return words if len(numbers) > 1 and _is_minority(words, counts) else []


def _beside_yes_and_no(counts: Mapping[str, int]) -> list[str]:
    """0 and 1 may begin a row of grades, as - and + may."""
    words = counts.keys() - {"0", "1", "-", "+"}
    others = [key for key in counts if key not in spelling.YES_OR_NO]
    return others if words & spelling.YES and words & spelling.NO and _is_minority(others, counts) else []


def _missing_codes(counts: Mapping[str, int]) -> list[str]:
    numbers = [spelling.number_in_cell(key) for key in counts if key not in MISSING_CODES]
    grades = [number for number in numbers if number is not None]
    if len(grades) < 2:
        return []
    span = max(grades) - min(grades)
    codes = [key for key in counts if key in MISSING_CODES]
    return [code for code in codes if not min(grades) - span <= int(code) <= max(grades) + span]
