"""Delimited tables, read as people save them and written so that text stays text."""

import csv
import io
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TextIO

import charset_normalizer

from coverslip.errors import CoverslipError

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_table(path: Path, *, key: str, columns: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """The line number and trimmed cells of each row below the header, which is the first line naming `key`."""
    try:
        text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise CoverslipError(f"{path.name}: {error.strerror}.") from error
    if text is None:
        raise CoverslipError(f"{path.name} is not a text table. Save it as CSV.")
    lines = io.StringIO(str(text), newline="").readlines()
    try:
        start, separator, header = _find_header(path, lines, key)
        if twice := [name for name in columns if header.count(name) > 1]:
            raise CoverslipError(f"{path.name} has two columns named '{twice[0]}'.")
        rows = []
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True, strict=True)
        for raw in reader:
            line, cells = start + 1 + reader.line_num, [cell.strip() for cell in raw]
            if any(cells[len(header) :]):
                raise CoverslipError(f"{path.name}, line {line}: more cells than the header has columns.")
            if any(cells) and [cell.casefold() for cell in cells] != header:
                named = dict(zip(header, cells, strict=False))
                rows.append((line, {name: named.get(name, "") for name in columns}))
    except csv.Error as error:
        raise CoverslipError(f"{path.name} is not a readable table: {error}. Check its quotation marks.") from error
    return rows


def _find_header(path: Path, lines: list[str], key: str) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip().casefold() for cell in cells]
            if key in header:
                return index, separator, header
    raise CoverslipError(f"{path.name} has no column named '{key}'.")


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    for row in (header, *rows):
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row
        )
