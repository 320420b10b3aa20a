"""Reads CSV files in the encodings, and with the separators, that spreadsheets save."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.tables.table import HEADER_WITHIN_LINES, InputTable, MissingHeader, data_rows, find_header

SEPARATORS = ",;\t|"
ENCODING_SAMPLE_BYTES = 2**24
WESTERN = "windows-1252"
# Almost any bytes pass for Windows-1252. No Western text has these, but that of other code pages is full of them.
NOT_WESTERN = re.compile(r"[À-ÿ]{3}|[^\0-\x7f]{4}|[¹¥¨¯¸¦¬¤ˆ˜ƒ]|[£³¾¼ª¿](?=[a-zà-ÿ])|[ÂÃ][\x80-¿]")


@contextmanager
def open_csv(path: Path, keys: Sequence[str]) -> Iterator[InputTable]:
    encoding = _read_encoding(path)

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
        raise _encoding_error(path) from error


def _read_encoding(path: Path) -> str:
    """What a byte order mark says, else UTF-8 if the text is valid in it, else Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    with path.open("rb") as file:
        sample = file.read(ENCODING_SAMPLE_BYTES)
        sample += file.readline(2**16).removesuffix(b"\n")  # so that no character is cut in two
    if not sample:  # the library would log a warning
        return "utf-8"
    decoded = UnicodeDammit(sample, user_encodings=["utf-8", WESTERN])
    encoding = decoded.original_encoding or "utf-8"
    is_western = encoding == WESTERN and not NOT_WESTERN.search(decoded.unicode_markup or "")
    if not (is_western or encoding.startswith("utf")):
        raise _encoding_error(path)
    return encoding


def _encoding_error(path: Path) -> CoverslipError:
    return CoverslipError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, so its letters could be misread. "
        "Save it as xlsx or as CSV UTF-8."
    )


def _find_header_and_separator(path: Path, lines: list[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and titles. Each line is tried with each separator."""
    found = find_header(_split_by_every_separator(lines), keys)
    if found is None:
        raise MissingHeader(path.name, keys)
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
