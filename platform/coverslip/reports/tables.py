"""What a report's tables are made of: cells of text, and their form for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from coverslip.charts.svg import shorten
from coverslip.reports.formatting import Format, because_clause, format_interval, format_points, format_share
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.stats.intervals import Statistic
from coverslip.wording import counted

MAX_ROWS = 100
MAX_TERMINAL_CELL = 70


@dataclass(frozen=True)
class Cell:
    """The `detail` is shown in small print below the text."""

    text: str
    detail: str = ""


Row = Sequence[Cell | str]


@dataclass(frozen=True)
class ReportTable:
    """A `folded` table is for looking things up, and starts closed. `word_columns` are aligned to the left."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""
    folded: bool = False
    word_columns: frozenset[int] = frozenset()

    def as_text(self) -> str:
        """For a terminal. Each row has a second line for its details, and a title's technical name stands for it."""
        lines = [[title.rpartition("(")[2].removesuffix(")") for title in self.header]]
        for row in self.rows:
            lines.append([cell.text for cell in row])
            details = [cell.detail for cell in row]
            if any(details):
                lines.append(details)
        columns = map(_pad_column, zip(*lines, strict=True))
        text = self.title
        for line in zip(*columns, strict=True):
            text += "\n" + f"  {'  '.join(line)}".rstrip()
        return text


def _pad_column(texts: Sequence[str]) -> list[str]:
    shortened = [shorten(text, MAX_TERMINAL_CELL) for text in texts]
    width = max(map(len, shortened))
    return [text.ljust(width) for text in shortened]


def build_table(
    title: str, header: Sequence[str], rows: Sequence[Row], note: str = "", *, folded: bool = False
) -> ReportTable:
    """A table of the first `MAX_ROWS` rows, without the columns that are empty all the way down."""
    if len(rows) > MAX_ROWS:
        note += f" These are the first {MAX_ROWS} of {len(rows):,} rows; the JSON results have them all."
    cells = [list(map(_as_cell, row)) for row in rows[:MAX_ROWS]]
    titles = []
    kept_rows: list[list[Cell]] = [[] for _ in cells]
    for column, column_title in enumerate(header):
        if any(row[column].text for row in cells):
            titles.append(column_title)
            for kept, row in zip(kept_rows, cells, strict=True):
                kept.append(row[column])
    return ReportTable(title, titles, kept_rows, note.strip(), folded)


def _as_cell(value: Cell | str) -> Cell:
    return value if isinstance(value, Cell) else Cell(value)


def statistic_cell(statistic: Statistic | None, number_format: Format = format_share, *, with_n: bool = False) -> Cell:
    """The estimate or its count of hits, over its interval. A handful of cases gets no interval."""
    if statistic is None:
        return Cell("")
    if statistic.estimate is None:
        return Cell("undefined", because_clause(statistic.reason))
    estimate = number_format(statistic.estimate)
    interval = format_interval(statistic, number_format)
    too_few = statistic.n < MIN_CASES_FOR_INTERVAL and number_format is not format_points
    if statistic.hits is not None:
        detail = "" if too_few else f"{estimate} ({interval})"
        return Cell(f"{statistic.hits:,} of {statistic.n:,}", detail)
    cases = counted(statistic.n, "case")
    if too_few:
        return Cell(estimate, f"only {cases}")
    return Cell(estimate, f"{interval}; {cases}" if with_n else interval)
