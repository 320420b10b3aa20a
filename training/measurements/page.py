"""What the page of measurements shows: its table, sorted, and its plot."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import QueryDict
from django.utils.safestring import mark_safe

from coverslip.web.pages import ROWS_PER_PAGE
from coverslip.wording import written_number
from training.measurements.geometry.columns import Column
from training.measurements.groups import groupings_of, plot_by_group
from training.measurements.rows import Row
from training.measurements.table import MeasurementTable


class Heading(NamedTuple):
    """`order` is the value of `aria-sort`, and `next_sort` what a click on it asks for."""

    column: Column
    order: str
    next_sort: str


class Line(NamedTuple):
    row: Row
    source: str
    cells: list[str]


def table_context(table: MeasurementTable, query: QueryDict) -> dict[str, Any]:
    by_slide = query.get("by") != "case"
    rows = table.slide_rows if by_slide else table.case_rows
    columns = columns_with_figures(table.columns, rows)
    sort = query.get("sort", "name")
    page = Paginator(_sorted(rows, columns, sort), ROWS_PER_PAGE).get_page(query.get("page"))
    lines = []
    for row in page:
        lines.append(Line(row, row.source(table.measurer), [written_figure(column, row) for column in columns]))
    subjects = groupby(columns, key=lambda column: column.subject)
    return {
        "by_slide": by_slide,
        "page": page,
        "lines": lines,
        "subjects": [(subject, len(list(of_subject))) for subject, of_subject in subjects],
        "headings": [_heading(column, sort) for column in columns],
        "sort": sort,
    }


def plot_context(table: MeasurementTable, query: QueryDict) -> dict[str, Any]:
    columns = columns_with_figures(table.columns, table.slide_rows)
    if not columns:
        return {}
    # The first column is the area of the tissue, which is seldom the question.
    default = next((column for column in columns if not column.key.startswith("tissue_area")), columns[0])
    column = next((column for column in columns if column.key == query.get("figure")), default)
    groupings = groupings_of(table)
    grouping = next((grouping for grouping in groupings if grouping.key == query.get("group")), groupings[0])
    context = {"figure_choices": columns, "figure_key": column.key, "groupings": groupings, "group_key": grouping.key}
    plot = plot_by_group(table.slide_rows, column, grouping)
    if plot:
        context["plot"] = mark_safe(plot.drawing.svg())  # a drawing escapes all that is put into it
        context["caption"] = plot.caption
    return context


def columns_with_figures(columns: Sequence[Column], rows: Sequence[Row]) -> list[Column]:
    return [column for column in columns if any(column.value(row.figures) is not None for row in rows)]


def _sorted(rows: list[Row], columns: Sequence[Column], sort: str) -> list[Row]:
    """The rows come sorted by name. Undefined figures go last, in either direction."""
    column = next((column for column in columns if column.key == sort.removeprefix("-")), None)
    if column is None:
        return rows[::-1] if sort == "-name" else rows
    sign = -1 if sort.startswith("-") else 1

    def place(row: Row) -> tuple[bool, float]:
        value = column.value(row.figures)
        return value is None, sign * (value or 0)

    return sorted(rows, key=place)


def _heading(column: Column, sort: str) -> Heading:
    descending = f"-{column.key}"
    if sort == descending:
        return Heading(column, "descending", column.key)
    return Heading(column, "ascending" if sort == column.key else "", descending)


def written_figure(column: Column, row: Row) -> str:
    value = column.value(row.figures)
    return "–" if value is None else written_number(column.as_shown(value))
