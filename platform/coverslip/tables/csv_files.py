"""Reads CSV files in the encodings, and with the separators, that spreadsheets save."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from coverslip.errors import CoverslipError
from coverslip.tables.table import HEADER_WITHIN_LINES, InputTable, data_rows, find_header

SEPARATORS = ",;\t|"
ENCODING_SAMPLE_BYTES = 2**24


@contextmanager
def open_csv(path: Path, keys: Sequence[str]) -> Iterator[InputTable]:
    encoding = _detect_encoding(path)

    def holds_more(columns: Sequence[int], limit: int) -> bool:
        if path.stat().st_size < 2 * limit:  # a filled cell has a character and a separator
            return False
        with path.open(encoding=encoding, newline="") as file:
            body = itertools.islice(file, header_line, None)
            return _has_more_filled_cells(csv.reader(body, delimiter=separator, skipinitialspace=True), columns, limit)

    try:
        with path.open(encoding=encoding, newline="") as file:
            first_lines = list(itertools.islice(file, HEADER_WITHIN_LINES))
            header_line, separator, titles = _find_header_and_separator(path, first_lines, keys)
            body = itertools.chain(first_lines[header_line:], file)
            reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
            numbered_rows = ((header_line + reader.line_num, row) for row in reader)
            yield InputTable(path.name, titles, data_rows(path.name, titles, numbered_rows), holds_more)
    except csv.Error as error:
        raise CoverslipError(f"{path.name} is not a readable table: {error}. Check its quotation marks.") from error
    except UnicodeError as error:
        raise CoverslipError(f"{path.name} has characters in an unexpected encoding. Save it as CSV UTF-8.") from error


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(ENCODING_SAMPLE_BYTES)
        sample += file.readline(2**16).removesuffix(b"\n")  # so that no character is cut in two
    match = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise CoverslipError(f"{path.name} is not a text table. Save it as CSV or xlsx.")
    return match.encoding


def _find_header_and_separator(path: Path, lines: list[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and titles. Each line is tried with each separator."""
    found = find_header(_split_by_every_separator(lines), keys)
    if found is None:
        raise CoverslipError(f"{path.name} has no column named '{keys[0]}'.")
    index, titles = found
    line_index, separator_index = divmod(index, len(SEPARATORS))
    return line_index + 1, SEPARATORS[separator_index], titles


def _split_by_every_separator(lines: list[str]) -> Iterator[list[str]]:
    for line in lines:
        for separator in SEPARATORS:
            reader = csv.reader([line.lstrip("\ufeff")], delimiter=separator, skipinitialspace=True)
            yield next(reader, [])


def _has_more_filled_cells(rows: Iterable[list[str]], columns: Sequence[int], limit: int) -> bool:
    filled = 0
    for row in rows:
        for column in columns:
            if column < len(row) and row[column]:
                filled += 1
        if filled > limit:
            return True
    return False
