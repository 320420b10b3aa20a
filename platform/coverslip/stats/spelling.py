"""Reading the cells of a table: normalised spellings, numbers, words for yes and no, and typos."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

from coverslip.tables.cells import as_typed

EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—"})
FAULTS = frozenset({"#div/0!", "#ref!", "#value!", "#name?", "#num!", "#null!", "#spill!"})
UNCLASSIFIABLE = frozenset({"not classifiable", "not-classifiable", "not_classifiable", "unclassifiable"})
YES = frozenset({"1", "yes", "y", "true", "positive", "pos", "present", "+", "ja", "positiv", "wahr"})
NO = frozenset({"0", "no", "n", "false", "negative", "neg", "absent", "-", "nein", "negativ", "falsch"})
YES_OR_NO = YES | NO
TYPO_RARITY = 5
"""An answer counts as a typo of a similar one that is this many times as frequent."""
JOINER = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0{1,2})?(?:e\+00)?")


def tidy(cell: str) -> str:
    """The text as it was typed, with single spaces."""
    return " ".join(as_typed(cell).split())


def key(cell: str) -> str:
    """A key that all spellings of a name or answer share: letter case and a full stop do not matter, and 2.0 is 2."""
    text = unicodedata.normalize("NFKC", tidy(cell)).casefold().removesuffix(".")
    whole_number = WHOLE_NUMBER.fullmatch(text)
    return whole_number[1] if whole_number else text


def number_in_cell(cell: str) -> float | None:
    """The finite number in a cell, or None. It may have a decimal point or comma, and be a percentage."""
    text = key(cell).replace(",", ".").replace("−", "-")
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def natural_sort_key(name: str) -> list[tuple[int, int, str]]:
    """Sorts reader 2 before reader 10."""
    parts = []
    for part in re.split(r"(\d+)", name.casefold()):
        parts.append((1, len(part), part) if part.isdecimal() else (2, 0, part))
    return parts


def find_typos(counts: Mapping[str, int]) -> dict[str, str]:
    """Among keys and how often each was given, those that look like typos, each with the one that was meant."""
    known = YES_OR_NO | UNCLASSIFIABLE
    typos: dict[str, str] = {}
    for typed, typed_count in counts.items():
        if typed in known:
            continue
        common = [answer for answer in counts if answer in known or counts[answer] >= TYPO_RARITY * typed_count]
        for meant in [*common, *sorted(UNCLASSIFIABLE)]:
            if _is_typo(typed, meant):
                typos.setdefault(typed, meant)
    return typos


def _is_typo(typed: str, meant: str) -> bool:
    """Whether an answer is a typo of another. "grade 2" is none of "grade 1", nor "stage iii" of "stage ii"."""
    if typed != meant and JOINER.sub("", typed) == JOINER.sub("", meant):
        return True
    typed_words = re.findall(r"[\w+]+", typed)
    meant_words = re.findall(r"[\w+]+", meant)
    same_digits = re.sub(r"\D", "", typed) == re.sub(r"\D", "", meant)
    if not same_digits or not any(map(str.isalpha, typed_words)):
        return False
    if len(typed_words) != len(meant_words) or typed_words == meant_words:
        return False
    return all(map(_is_same_word, typed_words, meant_words))


def _is_same_word(typed: str, meant: str) -> bool:
    """Whether two words are equal but for a typo."""
    if typed == meant:
        return True
    if not (typed + meant).isalpha():
        return False
    if meant in YES_OR_NO and sorted(typed) == sorted(meant):  # swapped letters
        return True
    shorter, longer = sorted([typed, meant], key=len)
    if len(shorter) <= 3 or len(longer) - len(shorter) > 1:
        return False
    if longer == f"a{shorter}":  # an opposite, as "atypical" is of "typical"
        return False
    return SequenceMatcher(None, typed, meant).ratio() >= 0.8


def guess_positive(keys: Collection[str]) -> str | None:
    """Of two answers, the one that says yes, or the other if one says no, as with "negative" and "tinea"."""
    if len(keys) != 2:
        return None
    candidates = [answer for answer in keys if answer not in NO]
    if len(candidates) == 2:  # 1 and 2 are codes that say nothing
        candidates = [answer for answer in keys if answer in YES - {"1"}]
    return candidates[0] if len(candidates) == 1 else None
