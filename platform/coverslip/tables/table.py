"""What CSV files and workbooks share: finding the header, and the rows of data below it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from coverslip.errors import CoverslipError
from coverslip.tables.cells import title_key

HEADER_WITHIN_LINES = 30
# A row that begins with one of these holds no data.
FOOTER_CELLS = frozenset({"total", "totals", "total:", "grand total", "gesamt", "summe", "```"})

NumberedRow = tuple[int, list[str]]


class MissingHeader(CoverslipError):
    def __init__(self, file_name: str, keys: Sequence[str]) -> None:
        lack = f"has no column named '{keys[0]}'" if keys else "holds no table"
        super().__init__(f"{file_name} {lack}.")


@dataclass(frozen=True)
class InputTable:
    """`rows` gives, once, the line number and trimmed cells of each row that is not empty: one cell for each title."""

    name: str
    titles: list[str]
    rows: Iterator[NumberedRow]
    holds_more: Callable[[Sequence[int], int], bool]
    """Whether these columns surely have more filled cells than a limit. It is much quicker than reading `rows`."""

    def column(self, *names: str) -> int | None:
        """The index of the column with the first of these titles that is there, however its words are joined."""
        header = [title_key(title) for title in self.titles]
        for name in names:
            key = title_key(name)
            if header.count(key) > 1:
                raise CoverslipError(f"{self.name} has two columns named '{name}'.")
            if key in header:
                return header.index(key)
        return None


def find_header(rows: Iterable[list[str]], keys: Sequence[str]) -> tuple[int, list[str]] | None:
    """The index and titles of the first row that names a key. A key alone is only a caption if a header follows.

    Without keys, the header is the first of the rows that have the most cells.
    """
    if not keys:
        return _first_fullest_row(rows)
    wanted = {title_key(key) for key in keys}
    first_lone_key = None
    for index, cells in enumerate(rows):
        if wanted.isdisjoint(map(title_key, cells)):
            continue
        titles = [cell.strip() for cell in cells]
        if sum(map(bool, titles)) > 1:
            return index, titles
        if first_lone_key is None:
            first_lone_key = (index, titles)
    return first_lone_key


def _first_fullest_row(rows: Iterable[list[str]]) -> tuple[int, list[str]] | None:
    trimmed_rows = [list(map(str.strip, cells)) for cells in rows]
    filled = [sum(map(bool, cells)) for cells in trimmed_rows]
    if not any(filled):
        return None
    index = filled.index(max(filled))
    return index, trimmed_rows[index]


def data_rows(file_name: str, titles: list[str], rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """The rows trimmed and as wide as the header, without empty rows, totals and repeats of the header."""
    width = len(titles)
    header = list(map(title_key, titles))
    last_title = titles[-1].casefold()
    for line, raw_cells in rows:
        cells = list(map(str.strip, raw_cells))
        if len(cells) != width:
            if any(cells[width:]):
                raise CoverslipError(f"{file_name}, line {line}: more cells than the header has columns.")
            cells = cells[:width] + [""] * (width - len(cells))
        if not any(cells) or cells[0].casefold() in FOOTER_CELLS:
            continue
        # The last cell is compared first, as working out the keys of every row would be slow.
        repeats_header = cells[-1].casefold() == last_title and list(map(title_key, cells)) == header
        if not repeats_header:
            yield line, cells
