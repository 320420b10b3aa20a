"""Writes CSV tables and workbooks in which text stays text: no spreadsheet takes a cell for a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

from coverslip.storage.files import atomic_write

# Also after whatever a spreadsheet set to another separator would take for the start of a cell.
FORMULA_START = re.compile(r"\A(?=[\t\r])|(?:\A|(?<=[;\t\r\n]))(?=[ \"]*[-=+@＝＋－＠])")
MAX_SHEET_ROWS = 1_048_575  # below the header, in Excel


class Sheet(NamedTuple):
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file with a byte order mark, without which Excel misreads accents."""
    with atomic_write(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        write_table(file, header, rows)


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    for row in chain([header], rows):
        writer.writerow(map(_escape_formula, row))


def save_workbook(path: Path, sheets: Iterable[Sheet]) -> None:
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        write_workbook(file, sheets)


def write_workbook(file: IO[bytes], sheets: Iterable[Sheet]) -> None:
    """An xlsx file. A table with more rows than Excel opens goes on in further sheets, such as "objects 2"."""
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def as_cell(worksheet: Any, value: object) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(worksheet, ILLEGAL_CHARACTERS_RE.sub("?", value))
        cell.data_type = "s"  # or "=1" would be stored as a formula, and "#N/A" as an error
        return cell if value else None

    workbook = openpyxl.Workbook(write_only=True)
    for sheet in sheets:
        for number, start in enumerate(range(0, len(sheet.rows) or 1, MAX_SHEET_ROWS), 1):
            worksheet = workbook.create_sheet(f"{sheet.name} {number}" if start else sheet.name)
            worksheet.freeze_panes = "B2"
            for row in (sheet.header, *sheet.rows[start : start + MAX_SHEET_ROWS]):
                worksheet.append([as_cell(worksheet, value) for value in row])
    workbook.save(file)


def _escape_formula(cell: object) -> object:
    return FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
