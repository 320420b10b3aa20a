"""Writes CSV tables in which text stays text: no spreadsheet takes a cell for a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from coverslip.storage.files import atomic_write

# Also after whatever a spreadsheet set to another separator would take for the start of a cell.
FORMULA_START = re.compile(r"\A(?=[\t\r])|(?:\A|(?<=[;\t\r\n]))(?=[ \"]*[-=+@＝＋－＠])")


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file with a byte order mark, without which Excel misreads accents."""
    with atomic_write(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        write_table(file, header, rows)


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    for row in (header, *rows):
        writer.writerow(map(_escape_formula, row))


def _escape_formula(cell: object) -> object:
    return FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
