"""Small helpers for sentences shown to people."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """Such as "1 slide" or "1,200 slides"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def written_number(value: float) -> str:
    """A measured value to three significant digits, and never with an exponent, such as "0.00123" or "12,346"."""
    if value == round(value):
        return f"{value:,.0f}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def listed(names: Iterable[str], most: int = 4) -> str:
    """Such as "a, b, c, d and 3 more"."""
    items = list(names)
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the commonest of them that differs from it in no more than letter case and spacing."""
    by_key: dict[str, str] = {}
    spellings = {}
    for name, _ in Counter(names).most_common():
        words = unicodedata.normalize("NFC", name).casefold().split()
        spellings[name] = by_key.setdefault(" ".join(words), name)
    return spellings


def format_bytes(size: float) -> str:
    """Such as "1.5 GB"."""
    for unit, unit_bytes in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= unit_bytes:
            return f"{size / unit_bytes:,.1f} {unit}"
    return f"{size / 1e3:,.1f} kB"


def duration(seconds: float) -> str:
    """Such as "3 minutes"."""
    if seconds < 90:
        return counted(max(1, round(seconds)), "second")
    if seconds < 90 * 60:
        return counted(round(seconds / 60), "minute")
    if seconds < 48 * 3600:
        return counted(round(seconds / 3600), "hour")
    return counted(round(seconds / 86400), "day")
