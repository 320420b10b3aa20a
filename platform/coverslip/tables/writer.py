import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from coverslip.storage.files import replacing

# Also after whatever a spreadsheet set to another separator would take for the start of a cell.
FORMULA = re.compile(r"\A(?=[\t\r])|(?:\A|(?<=[;\t\r\n]))(?=[ \"]*[-=+@＝＋－＠])")


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """With a byte order mark, without which Excel misreads accents."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        write_table(file, header, rows)


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file)
    for row in (header, *rows):
        writer.writerow([FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row])
