"""The report's tables keep their numbers as numbers, for the workbook, and are written out for the page."""

import re
from collections.abc import Sequence
from dataclasses import replace

from coverslip.reports.tables import Cell, ReportTable
from coverslip.tables.writer import Sheet
from coverslip.wording import written_number
from training.methods.results import Table

ROWS_SHOWN_OPEN = 50
WORDS = re.compile(r"(\S+ )?[^\W\d]")  # the first or the second word
FIGURE_WITH_DETAIL = re.compile(r"(-?\d+\.\d+) (\(.*\))")
WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,2}(,[0-9]{3}){0,4}")


class Measured(float):
    """A size, which is shown to three significant digits. Any other float is shown with three decimals."""


class Share(float):
    """A share from 0 to 1, which is shown in percent."""


def without_empty_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.header)) if any(row[index] for row in table.rows)]
    rows = []
    for row in table.rows:
        rows.append([row[index] for index in kept])
    return replace(table, header=[table.header[index] for index in kept], rows=rows)


def as_report_table(table: Table, *, folded: bool = False) -> ReportTable:
    rows = [list(map(_as_cell, row)) for row in table.rows]
    word_columns = frozenset(index for index, cells in enumerate(zip(*rows, strict=False)) if _holds_words(cells))
    return ReportTable(table.title, table.header, rows, table.note, folded or len(rows) > ROWS_SHOWN_OPEN, word_columns)


def _holds_words(cells: Sequence[Cell]) -> bool:
    texts = [cell.text for cell in cells if cell.text not in ("", "undefined")]
    return sum(bool(WORDS.match(text)) for text in texts) > len(texts) / 2


def _as_cell(value: object) -> Cell:
    if isinstance(value, Share):
        return Cell(f"{value:.2%}")
    if isinstance(value, Measured):
        return Cell(written_number(value))
    if isinstance(value, float):
        return Cell(f"{value:.3f}")
    if isinstance(value, int):
        return Cell(f"{value:,}")
    if isinstance(value, str) and (figure := FIGURE_WITH_DETAIL.fullmatch(value)):
        return Cell(*figure.groups())
    return Cell("" if value is None else str(value))


def as_sheet(name: str, table: Table, footer: str) -> Sheet:
    """The title, the note and the `footer` follow the rows, so that the header stays in the first."""
    rows: list[list[object]] = [[first, *map(_as_number, others)] for first, *others in table.rows]
    rows.append([])
    rows += [[text] for text in (table.title, table.note, footer) if text]
    return Sheet(name, table.header, rows)


def _as_number(value: object) -> object:
    """Methods write some of their counts out."""
    if isinstance(value, str) and WHOLE_NUMBER.fullmatch(value):
        return int(value.replace(",", ""))
    return float(value) if isinstance(value, float) else value
