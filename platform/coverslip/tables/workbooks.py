"""The cells of xlsx sheets, as the text that a person sees in them."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from functools import cached_property
from typing import Any

MOST_GROWTH, GROWTH_ALLOWANCE = 200, 10**8
MOST_MERGED_CELLS = 10**6
MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')


def is_bomb(archive: zipfile.ZipFile) -> bool:
    members = archive.infolist()
    packed = sum(each.compress_size for each in members)
    return sum(each.file_size for each in members) > GROWTH_ALLOWANCE + MOST_GROWTH * packed


class Sheet:
    """One of openpyxl's read-only sheets, which know neither their merged cells nor how many they have."""

    def __init__(self, sheet: Any) -> None:
        self._sheet = sheet
        sheet.reset_dimensions()  # some programs state too few rows

    def rows(self) -> Iterator[list[str]]:
        """A cell that is merged downwards, as a case is over its slides, counts for each of its rows."""
        above: dict[int, str] = {}
        for number, row in enumerate(self._sheet.iter_rows(), 1):
            cells = [_shown(cell) for cell in row]
            for column, is_top in self._merged.get(number, ()):
                cells += [""] * (column + 1 - len(cells))
                above[column] = cells[column] = cells[column] if is_top else above.get(column, "")
            yield cells

    def count_beyond(self, in_each_row: int) -> int:
        """At least this many cells have a value, besides so many in each row. Much quicker than reading them."""
        return sum(
            block.count(b"</v>") + block.count(b"</is>") - in_each_row * block.count(b"</row>")
            for block in self._blocks()
        )

    @cached_property
    def _merged(self) -> dict[int, list[tuple[int, bool]]]:
        from openpyxl.utils import range_boundaries

        spans = [range_boundaries(each.decode()) for block in self._blocks() for each in MERGED.findall(block)]
        if sum(max(0, bottom - top) for _, top, _, bottom in spans) > MOST_MERGED_CELLS:
            raise ValueError("too many merged cells")
        merged = defaultdict(list)
        for left, top, _, bottom in spans:
            for row in range(top, bottom + 1):
                merged[row].append((left - 1, row == top))
        return merged

    def _blocks(self) -> Iterator[bytes]:
        """The sheet's XML, cut between tags."""
        with self._sheet._get_source() as source:
            rest = b""
            while block := source.read(2**22):
                whole, end, after = block.rpartition(b">")
                yield rest + whole + end
                rest = after


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        padded = not (pattern := cell.number_format).strip("0")  # 7 in the format 000 is the case 007
        return str(int(value)).zfill(len(pattern) if padded else 0)
    return str(value)
