"""What people mean by the cells of a vote table."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher

from coverslip.tables.reader import as_typed

EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—"})
FAULTS = frozenset({"#div/0!", "#ref!", "#value!", "#name?", "#num!", "#null!", "#spill!"})
UNCLASSIFIABLE = frozenset({"not classifiable", "not-classifiable", "not_classifiable", "unclassifiable"})
YES = frozenset({"1", "yes", "y", "true", "positive", "pos", "present", "+", "ja", "positiv", "wahr"})
NO = frozenset({"0", "no", "n", "false", "negative", "neg", "absent", "-", "nein", "negativ", "falsch"})
RARER = 5
"""How many times rarer than a nearly equal answer a slip of the hand is taken to be."""
JOINER = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0{1,2})?(?:e\+00)?")


def tidy(cell: str) -> str:
    return " ".join(as_typed(cell).split())


def key(cell: str) -> str:
    """The same for all spellings of one name or answer: letter case and a full stop do not matter, and 2.0 is 2."""
    text = unicodedata.normalize("NFKC", tidy(cell)).casefold().removesuffix(".")
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(text)) else text


def number(cell: str) -> float | None:
    """With a decimal point or comma, and perhaps as a percentage."""
    text = key(cell).replace(",", ".").replace("−", "-")
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def natural(name: str) -> list[tuple[int, int, str]]:
    """Sorts reader 2 before reader 10."""
    return [(1, len(part), part) if part.isdecimal() else (2, 0, part) for part in re.split(r"(\d+)", name.casefold())]


def misspelt(counts: Mapping[str, int]) -> tuple[str, str] | None:
    """Among keys and how often each was given, one that looks like a slip of the hand, and the one that was meant."""
    known = YES | NO | UNCLASSIFIABLE
    for rare in (each for each in counts if each not in known):
        common = [each for each, count in counts.items() if each in known or count >= RARER * counts[rare]]
        if meant := next((each for each in (*common, *sorted(UNCLASSIFIABLE)) if _is_slip(rare, each)), None):
            return rare, meant
    return None


def _is_slip(typed: str, meant: str) -> bool:
    """Not so "grade 2" for "grade 1", "stage iii" for "stage ii" or "atypical" for "typical"."""
    if typed != meant and JOINER.sub("", typed) == JOINER.sub("", meant):
        return True
    words, others = re.findall(r"[\w+]+", typed), re.findall(r"[\w+]+", meant)
    if re.sub(r"\D", "", typed) != re.sub(r"\D", "", meant) or not any(map(str.isalpha, words)):
        return False
    if len(words) != len(others) or words == others:
        return False
    return all(
        word == other
        or (
            (word + other).isalpha()
            and min(len(word), len(other)) > 3
            and abs(len(word) - len(other)) < 2
            and f"a{min(word, other, key=len)}" not in (word, other)
            and SequenceMatcher(None, word, other).ratio() >= 0.8
        )
        or (other in YES | NO and other.isalpha() and sorted(word) == sorted(other))
        for word, other in zip(words, others, strict=True)
    )


def positive_of(keys: Collection[str]) -> str | None:
    """Of two answers, the one that says yes, or the other if one says no, as with "negative" and "tinea"."""
    if len(keys) != 2:
        return None
    candidates = [each for each in keys if each not in NO]
    if len(candidates) == 2:  # 1 and 2 are codes that say nothing
        candidates = [each for each in keys if each in YES - {"1"}]
    return candidates[0] if len(candidates) == 1 else None
