"""CSV and xlsx tables, read as people save them and written so that text stays text."""

import csv
import itertools
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TextIO, TypeVar

import charset_normalizer
import numpy as np

from coverslip.errors import CoverslipError
from coverslip.tables.workbooks import Sheet, is_bomb

SEPARATORS = ",;\t|"
WORKBOOKS, OTHER_SPREADSHEETS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")
HEADER_WITHIN_LINES = 30
NO_DATA = frozenset({"total", "totals", "total:", "grand total", "gesamt", "summe", "```"})  # as a row's first cell
ENCODING_SAMPLE_BYTES = 2**24
DEFUSED = re.compile(r"(?:\A|(?<=[;\t\r\n]))'(?=[\t\r]|[ \"]*[-=+@＝＋－＠])")
INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\xad\u200b\u200e\u200f\ufeff]")
UNIT_OR_GAP = re.compile(r"[(\[]([µμu]m[^()]*|s|sec)[)\]]\Z|[\s_.:*-]+")

Rows = Iterator[tuple[int, list[str]]]
Place = TypeVar("Place")


@dataclass(frozen=True)
class InputTable:
    """`rows` gives, once, the line number and trimmed cells of each row that is not empty: one cell for each title."""

    name: str
    titles: list[str]
    rows: Rows
    holds_more: Callable[[Sequence[int], int], bool]
    """Whether these columns surely have more filled cells than that. It is much quicker than going through `rows`."""

    def column(self, *names: str) -> int | None:
        """The column with the first of these titles that is there, however its words are spelt and joined."""
        header = _folded(self.titles)
        for name, key in zip(names, _folded(names), strict=True):
            if header.count(key) > 1:
                raise CoverslipError(f"{self.name} has two columns named '{name}'.")
            if key in header:
                return header.index(key)
        return None


def as_typed(cell: str) -> str:
    """Without invisible characters, or the apostrophe that keeps a spreadsheet from reading it as a formula."""
    return unicodedata.normalize("NFC", INVISIBLE.sub("", DEFUSED.sub("", cell))).strip()


def read_table(
    path: Path, *, keys: Sequence[str], columns: Mapping[str, Sequence[str]]
) -> list[tuple[int, dict[str, str]]]:
    """The line number and named cells of each row. `columns` has the titles that each name may go by."""
    with open_table(path, *keys) as table:
        places = {name: table.column(*titles) for name, titles in columns.items()}
        return [
            (line, {name: "" if place is None else as_typed(cells[place]) for name, place in places.items()})
            for line, cells in table.rows
        ]


@contextmanager
def open_table(path: Path, *keys: str) -> Iterator[InputTable]:
    """For tables too large to hold. The header is the first line that names one of the `keys`."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    if path.suffix.lower() in OTHER_SPREADSHEETS:
        raise CoverslipError(f"{path.name} is in a format that is not read. Save it as xlsx or CSV.")
    with (_open_workbook if path.suffix.lower() in WORKBOOKS else _open_text)(path, keys) as table:
        yield table


@contextmanager
def _open_text(path: Path, keys: Sequence[str]) -> Iterator[InputTable]:
    with path.open("rb") as file:
        sample = file.read(ENCODING_SAMPLE_BYTES) + file.readline(2**16).removesuffix(b"\n")
    text = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise CoverslipError(f"{path.name} is not a text table. Save it as CSV or xlsx.")
    open_text = partial(path.open, encoding=text.encoding, newline="")

    def holds_more(columns: Sequence[int], most: int) -> bool:
        if path.stat().st_size < 2 * most:
            return False
        with path.open(encoding=text.encoding) as again:
            next(itertools.islice(again, start - 1, None))
            if _plainly_fill_more(again, separator, len(titles) - len(columns), most):
                return True
        with open_text() as again:
            rows = csv.reader(itertools.islice(again, start, None), delimiter=separator, skipinitialspace=True)
            return _fill_more(rows, columns, most)

    try:
        with open_text() as lines:
            top = list(itertools.islice(lines, HEADER_WITHIN_LINES))
            start, separator, titles = _find_header(path, top, keys)
            reader = csv.reader(
                itertools.chain(top[start:], lines), delimiter=separator, skipinitialspace=True, strict=True
            )
            rows = _tidy(path, titles, ((start + reader.line_num, row) for row in reader))
            yield InputTable(path.name, titles, rows, holds_more)
    except csv.Error as error:
        raise CoverslipError(f"{path.name} is not a readable table: {error}. Check its quotation marks.") from error
    except UnicodeError as error:
        raise CoverslipError(f"{path.name} has characters in an unexpected encoding. Save it as CSV UTF-8.") from error


def _plainly_fill_more(file: TextIO, separator: str, other_columns: int, most: int) -> bool:
    """Counts where cells begin, without parsing them. It gives up at the first quotation mark."""
    filled = 0
    while filled <= most and (block := file.read(2**20) + file.readline()) and '"' not in block:
        codes = np.frombuffer(f"\n{block.rstrip()}".encode(), np.uint8)
        lines = codes == ord("\n")
        edges = lines | (codes == ord(separator))
        begun = edges[:-1] & ~edges[1:] & (codes[1:] > ord(" "))
        filled += int(np.count_nonzero(begun) - other_columns * np.count_nonzero(lines))
    return filled > most


def _fill_more(rows: Iterator[list[str]], columns: Sequence[int], most: int) -> bool:
    """Without a loop over cells in Python, as there are millions."""
    pick, filled = itemgetter(*columns), 0
    while filled <= most:
        cells = map(pick, batch := list(itertools.islice(rows, 500)))
        if not batch:
            return False
        try:
            filled += sum(map(bool, itertools.chain.from_iterable(cells) if len(columns) > 1 else cells))
        except IndexError:
            filled += sum(bool(row[column]) for row in batch for column in columns if column < len(row))
    return True


def _find_header(path: Path, lines: Iterable[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
    readings = (
        ((number, each), next(csv.reader([line.lstrip("\ufeff")], delimiter=each, skipinitialspace=True), []))
        for number, line in enumerate(lines, 1)
        for each in SEPARATORS
    )
    if not (found := _header_among(readings, keys)):
        raise CoverslipError(f"{path.name} has no column named '{keys[0]}'.")
    (start, separator), titles = found
    return start, separator, titles


def _header_among(rows: Iterable[tuple[Place, list[str]]], keys: Sequence[str]) -> tuple[Place, list[str]] | None:
    """The first row that names a key. A key that stands alone is just the table's title if a header follows."""
    alone = None
    for place, cells in rows:
        if not set(_folded(keys)).isdisjoint(_folded(cells)):
            titles = [cell.strip() for cell in cells]
            if sum(map(bool, titles)) > 1:
                return place, titles
            alone = alone or (place, titles)
    return alone


@contextmanager
def _open_workbook(path: Path, keys: Sequence[str]) -> Iterator[InputTable]:
    import openpyxl  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(path) as archive:
            if is_bomb(archive):
                raise CoverslipError(f"{path.name} would unpack to far more than any table of its size.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            shown = {each.title: Sheet(each) for each in workbook.worksheets if each.sheet_state == "visible"}
            found = {title: table for title, sheet in shown.items() if (table := _table_on(sheet, path, keys))}
            if not found:
                raise CoverslipError(f"{path.name} has no column named '{keys[0]}'.")
            if len(found) > 1:
                first, second, *_ = found
                raise CoverslipError(
                    f"{path.name}: the sheets '{first}' and '{second}' could both be meant. Save one as its own file."
                )
            yield from found.values()
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, OSError) as error:
        raise CoverslipError(f"{path.name} is not a readable workbook. Save it again as xlsx or CSV.") from error


def _table_on(sheet: Sheet, path: Path, keys: Sequence[str]) -> InputTable | None:
    rows = enumerate(sheet.rows(), 1)
    if not (found := _header_among(top := list(itertools.islice(rows, HEADER_WITHIN_LINES)), keys)):
        return None
    start, titles = found

    def holds_more(columns: Sequence[int], most: int) -> bool:
        return sheet.count_beyond(len(titles) - len(columns)) > most + HEADER_WITHIN_LINES * len(titles)

    return InputTable(path.name, titles, _tidy(path, titles, itertools.chain(top[start:], rows)), holds_more)


def _folded(cells: Iterable[str]) -> list[str]:
    return [UNIT_OR_GAP.sub("", as_typed(cell[:200])).casefold() for cell in cells]


def _tidy(path: Path, titles: list[str], rows: Iterable[tuple[int, list[str]]]) -> Rows:
    header, width, last = _folded(titles), len(titles), titles[-1].casefold()
    for line, raw in rows:
        cells = list(map(str.strip, raw))
        if len(cells) != width:
            if any(cells[width:]):
                raise CoverslipError(f"{path.name}, line {line}: more cells than the header has columns.")
            cells = (cells + [""] * width)[:width]
        if (
            any(cells)
            and cells[0].casefold() not in NO_DATA
            and (cells[-1].casefold() != last or _folded(cells) != header)
        ):
            yield line, cells
