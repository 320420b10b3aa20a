"""A manifest's cells as they were typed, before anything is made of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.slides.manifest_titles import CASE_TITLES, FILE_TITLES, LABEL_TITLES
from coverslip.tables.cells import as_typed, title_key
from coverslip.tables.reader import open_table
from coverslip.tables.table import MissingHeader

MAX_ROWS = 200_000
MAX_COLUMNS = 500
MAX_TITLE_LENGTH = 190
HEADER_TITLES = (*FILE_TITLES, *CASE_TITLES, *LABEL_TITLES, "patient name", "diagnosis")


@dataclass(frozen=True)
class ManifestTable:
    """`rows` has each row's line, and its cells by title. `folder` is where the table lies among the files."""

    name: str
    titles: list[str]
    rows: list[tuple[int, dict[str, str]]]
    folder: Path | None = None

    def cells(self, title: str) -> list[str]:
        return [cells[title] for _, cells in self.rows]


def read_manifest_table(path: Path) -> ManifestTable:
    """A table without any of the usual titles is read too, so that the user can say what its columns are."""
    try:
        return read_below(path, HEADER_TITLES)
    except MissingHeader:
        return read_below(path, ())


def read_below(path: Path, header_titles: Sequence[str]) -> ManifestTable:
    """The table whose header has one of these titles. A column with neither title nor cells is no column."""
    with open_table(path, *header_titles) as table:
        raw_rows = list(itertools.islice(table.rows, MAX_ROWS + 1))
    if len(raw_rows) > MAX_ROWS:
        raise CoverslipError(f"{path.name} has more than {MAX_ROWS:,} rows, which is the limit.")
    titles: dict[int, str] = {}
    for position, title in enumerate(table.titles):
        if title or any(cells[position] for _, cells in raw_rows):
            titles[position] = _distinct_title(title or f"Column {position + 1}", list(titles.values()))
        if len(titles) > MAX_COLUMNS:
            raise CoverslipError(f"{path.name} has more than {MAX_COLUMNS} columns, which is the limit.")
    rows = []
    for line, cells in raw_rows:
        rows.append((line, {title: as_typed(cells[position]) for position, title in titles.items()}))
    return ManifestTable(path.name, list(titles.values()), rows)


def _distinct_title(title: str, earlier_titles: Sequence[str]) -> str:
    """The second column named Age becomes "Age (2)"."""
    tidy = " ".join(as_typed(title).split())[:MAX_TITLE_LENGTH]
    earlier = {title_key(other): other for other in earlier_titles}
    first = earlier.get(title_key(tidy))
    if first is None:
        return tidy
    numbered = (f"{first} ({number})" for number in itertools.count(2))
    return next(candidate for candidate in numbered if title_key(candidate) not in earlier)
