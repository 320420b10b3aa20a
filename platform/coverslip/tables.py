"""CSV and xlsx tables, read as people save them and written so that text stays text."""

import csv
import io
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from coverslip.errors import CoverslipError
from coverslip.files import replacing

SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm")
HEADER_WITHIN_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Rows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    """`rows` gives, once, the line number and trimmed cells of each row that is not empty: one cell for each title."""

    name: str
    titles: list[str]
    rows: Rows
    filled_lines: int | None
    """Of a text file, known before its rows are read."""

    def column(self, *names: str) -> int | None:
        """The column with the first of these titles that is there, in any letter case."""
        header = _folded(self.titles)
        for name in names:
            if header.count(name) > 1:
                raise CoverslipError(f"{self.name} has two columns named '{name}'.")
            if name in header:
                return header.index(name)
        return None


def read_table(path: Path, *, key: str, columns: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and named cells of each row below the header, which is the first line naming `key`."""
    with open_table(path, key) as table:
        places = {name: table.column(name) for name in columns}
        return [
            (line, {name: "" if place is None else cells[place] for name, place in places.items()})
            for line, cells in table.rows
        ]


@contextmanager
def open_table(path: Path, *keys: str) -> Iterator[Table]:
    """For tables too large to hold. The header is the first line that names one of the `keys`."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    with (_open_workbook if path.suffix.lower() in WORKBOOKS else _open_text)(path, keys) as table:
        yield table


@contextmanager
def _open_text(path: Path, keys: Sequence[str]) -> Iterator[Table]:
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise CoverslipError(f"{path.name} is not a text table. Save it as CSV or xlsx.")
    lines = io.TextIOWrapper(io.BytesIO(str(text).encode()), "utf-8-sig", newline="")
    del text
    filled = sum(1 for line in lines if line.strip(SEPARATORS + '" \r\n'))
    lines.seek(0)
    try:
        start, separator, titles = _find_header(path, lines, keys)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        yield Table(path.name, titles, _tidy(path, titles, ((start + reader.line_num, row) for row in reader)), filled)
    except csv.Error as error:
        raise CoverslipError(f"{path.name} is not a readable table: {error}. Check its quotation marks.") from error


def _find_header(path: Path, lines: Iterable[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN_LINES), 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if not set(keys).isdisjoint(_folded(cells)):
                return number, separator, [cell.strip() for cell in cells]
    raise CoverslipError(f"{path.name} has no column named '{keys[0]}'.")


@contextmanager
def _open_workbook(path: Path, keys: Sequence[str]) -> Iterator[Table]:
    import openpyxl  # slow to import, and seldom needed

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            found = {}
            for sheet in (each for each in workbook.worksheets if each.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs state too few rows
                rows = enumerate((list(map(_as_text, row)) for row in sheet.iter_rows(values_only=True)), 1)
                top = (cells for _, cells in itertools.islice(rows, HEADER_WITHIN_LINES))
                if titles := next((cells for cells in top if not set(keys).isdisjoint(_folded(cells))), None):
                    titles = [title.strip() for title in titles]
                    found[sheet.title] = Table(path.name, titles, _tidy(path, titles, rows), None)
            if not found:
                raise CoverslipError(f"{path.name} has no column named '{keys[0]}'.")
            if len(found) > 1:
                first, second, *_ = found
                raise CoverslipError(
                    f"{path.name}: the sheets '{first}' and '{second}' could both be meant. Save one as its own file."
                )
            yield from found.values()
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, OSError) as error:
        raise CoverslipError(f"{path.name} is not a readable workbook. Save it again as xlsx or CSV.") from error


def _as_text(value: Any) -> str:
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _folded(cells: Iterable[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _tidy(path: Path, titles: list[str], rows: Iterable[tuple[int, list[str]]]) -> Rows:
    header, width, last = _folded(titles), len(titles), titles[-1].casefold()
    for line, raw in rows:
        cells = list(map(str.strip, raw))
        if len(cells) != width:
            if any(cells[width:]):
                raise CoverslipError(f"{path.name}, line {line}: more cells than the header has columns.")
            cells = (cells + [""] * width)[:width]
        if any(cells) and (cells[-1].casefold() != last or _folded(cells) != header):
            yield line, cells


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a byte order mark, without which Excel misreads accents."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        write_table(file, header, rows)


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row
        )
