"""The text of cells and column titles, without what spreadsheets and typing add to it."""

import re
import unicodedata

FORMULA_ESCAPE = re.compile(r"(?:\A|(?<=[;\t\r\n]))'(?=[\t\r]|[ \"]*[-=+@＝＋－＠])")
INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\xad\u200b\u200e\u200f\ufeff]")
UNIT_OR_GAP = re.compile(r"[(\[]([µμu]m[^()]*|s|sec)[)\]]\Z|[\s_.:*-]+")


def as_typed(cell: str) -> str:
    """A cell without invisible characters, or the apostrophe that keeps a spreadsheet from reading it as a formula."""
    unescaped = FORMULA_ESCAPE.sub("", cell)
    visible = INVISIBLE.sub("", unescaped)
    return unicodedata.normalize("NFC", visible).strip()


def title_key(title: str) -> str:
    """A title as it is compared: without its case, its unit, and the gaps between its words."""
    return UNIT_OR_GAP.sub("", as_typed(title[:200])).casefold()
