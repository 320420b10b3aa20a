"""Reads xlsx workbooks. Each cell becomes the text that a person sees in it."""

import itertools
import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, time
from functools import cached_property
from pathlib import Path
from typing import Any

from coverslip.errors import CoverslipError
from coverslip.tables.table import HEADER_WITHIN_LINES, InputTable, MissingHeader, data_rows, find_header

MAX_COMPRESSION_RATIO = 200
ALWAYS_ALLOWED_BYTES = 10**8
MAX_MERGED_CELLS = 10**6
MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')


@contextmanager
def open_workbook(path: Path, keys: Sequence[str]) -> Iterator[InputTable]:
    """The table on the one visible sheet that names one of the `keys`."""
    import openpyxl  # slow to import, and seldom needed

    try:
        _refuse_zip_bomb(path)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(workbook):
            yield _only_table(workbook, path, keys)
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, OSError) as error:
        raise CoverslipError(f"{path.name} is not a readable workbook. Save it again as xlsx or CSV.") from error


def _refuse_zip_bomb(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    packed_bytes = sum(member.compress_size for member in members)
    unpacked_bytes = sum(member.file_size for member in members)
    if unpacked_bytes > ALWAYS_ALLOWED_BYTES + MAX_COMPRESSION_RATIO * packed_bytes:
        raise CoverslipError(f"{path.name} would unpack to far more than any table of its size.")


def _only_table(workbook: Any, path: Path, keys: Sequence[str]) -> InputTable:
    tables = {}
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            table = _find_table(Worksheet(sheet), path, keys)
            if table:
                tables[sheet.title] = table
    titles = list(tables)
    if not titles:
        raise MissingHeader(path.name, keys)
    if len(titles) > 1:
        raise CoverslipError(
            f"{path.name}: the sheets '{titles[0]}' and '{titles[1]}' could both be meant. Save one as its own file."
        )
    return tables[titles[0]]


def _find_table(sheet: "Worksheet", path: Path, keys: Sequence[str]) -> InputTable | None:
    rows = sheet.rows()
    first_rows = list(itertools.islice(rows, HEADER_WITHIN_LINES))
    found = find_header(first_rows, keys)
    if found is None:
        return None
    index, titles = found
    header_line = index + 1
    numbered_rows = enumerate(itertools.chain(first_rows[header_line:], rows), header_line + 1)

    def holds_more(columns: Sequence[int], limit: int) -> bool:
        filled = sheet.count_filled_cells(ignored_per_row=len(titles) - len(columns))
        return filled > limit + HEADER_WITHIN_LINES * len(titles)

    return InputTable(path.name, titles, data_rows(path.name, titles, numbered_rows), holds_more)


class Worksheet:
    """Wraps one of openpyxl's read-only sheets, which know neither their merged cells nor how many cells they have."""

    def __init__(self, sheet: Any) -> None:
        self._sheet = sheet
        sheet.reset_dimensions()  # some programs state too few rows

    def rows(self) -> Iterator[list[str]]:
        """A cell that is merged downwards, as a case is over its slides, counts for each of its rows."""
        top_text_by_column: dict[int, str] = {}
        for number, row in enumerate(self._sheet.iter_rows(), 1):
            cells = [_displayed_text(cell) for cell in row]
            for column, is_top in self._merged_cells.get(number, ()):
                cells += [""] * (column + 1 - len(cells))
                if is_top:
                    top_text_by_column[column] = cells[column]
                cells[column] = top_text_by_column.get(column, "")
            yield cells

    def count_filled_cells(self, *, ignored_per_row: int) -> int:
        """Counts tags in the XML, as openpyxl would take minutes over millions of cells."""
        count = 0
        for block in self._xml_blocks():
            count += block.count(b"</v>") + block.count(b"</is>")
            count -= ignored_per_row * block.count(b"</row>")
        return count

    @cached_property
    def _merged_cells(self) -> dict[int, list[tuple[int, bool]]]:
        """By row number: the first column of each merged range that the row meets, and whether it is the top row."""
        from openpyxl.utils import range_boundaries

        ranges = []
        for block in self._xml_blocks():
            for reference in MERGED_RANGE.findall(block):
                ranges.append(range_boundaries(reference.decode()))
        if sum(max(0, bottom - top) for _, top, _, bottom in ranges) > MAX_MERGED_CELLS:
            raise ValueError("too many merged cells")
        merged = defaultdict(list)
        for left, top, _, bottom in ranges:
            for row in range(top, bottom + 1):
                merged[row].append((left - 1, row == top))
        return merged

    def _xml_blocks(self) -> Iterator[bytes]:
        """The sheet's XML, cut between tags."""
        with self._sheet._get_source() as source:
            carried_over = b""
            while block := source.read(2**22):
                whole_tags, last_bracket, rest = block.rpartition(b">")
                yield carried_over + whole_tags + last_bracket
                carried_over = rest


def _displayed_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        digits = str(int(value))
        is_zero_padded = not cell.number_format.strip("0")  # 7 in the format 000 is the case 007
        return digits.zfill(len(cell.number_format)) if is_zero_padded else digits
    return str(value)
