"""Cases in groups, such as by label or laboratory, for the plot of one figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.charts.dot_plot import Dot, DotGroup, dot_plot
from coverslip.charts.svg import Figure
from coverslip.wording import counted
from training.measurements.geometry.columns import Column
from training.measurements.rows import Row, case_rows
from training.measurements.table import MeasurementTable

MAX_GROUPS = 12
NOT_GIVEN = "not given"


@dataclass(frozen=True)
class Grouping:
    """`value` gives the group of a slide's row, or an empty string."""

    key: str
    title: str
    value: Callable[[Row], str]


def groupings_of(table: MeasurementTable) -> list[Grouping]:
    """Those for which any slide has a value, and last the one that puts all cases together."""
    candidates = [
        Grouping("label", "Label", lambda row: row.slides[0].label),
        Grouping("lab", "Laboratory", lambda row: row.case.lab),
        Grouping("scanner", "Scanner", lambda row: row.case.scanner),
        Grouping("stain", "Stain", lambda row: row.slides[0].stain),
    ]
    values_by_title: dict[str, dict[int, str]] = {}
    for case_id, details in table.details.items():
        for detail in details:
            values_by_title.setdefault(detail.title, {})[case_id] = ", ".join(detail.values)
    candidates += [_by_detail(title, values) for title, values in sorted(values_by_title.items())]
    candidates.append(Grouping("split", "Split", lambda row: row.case.split))
    in_use = [grouping for grouping in candidates if any(map(grouping.value, table.slide_rows))]
    return [*in_use, Grouping("none", "No groups", lambda _: "all cases")]


def _by_detail(title: str, values: dict[int, str]) -> Grouping:
    groups = _in_quarters(values) or values
    return Grouping(f"case_{title}", title, lambda row: groups.get(row.case.pk, ""))


def _in_quarters(values: dict[int, str]) -> dict[int, str]:
    """For many different numbers, such as ages, the range of the quarter that each is in. Otherwise nothing."""
    if len(set(values.values())) <= MAX_GROUPS:
        return {}
    try:
        numbers = np.array([value.replace(",", ".") for value in values.values()], float)
    except ValueError:
        return {}
    quarters = np.searchsorted(np.quantile(numbers, [0.25, 0.5, 0.75]), numbers)
    names = {}
    for quarter in set(quarters):
        members = numbers[quarters == quarter]
        names[quarter] = f"{members.min():g} to {members.max():g}"
    return dict(zip(values, map(names.__getitem__, quarters), strict=True))


def plot_by_group(slide_rows: Sequence[Row], column: Column, grouping: Grouping) -> Figure | None:
    """A dot for each case, pooled over its slides in the group. None if no case has the figure."""
    rows_by_group: dict[str, list[Row]] = {}
    for row in slide_rows:
        rows_by_group.setdefault(grouping.value(row) or NOT_GIVEN, []).append(row)
    groups = []
    plotted_ids = set()
    for name, rows in rows_by_group.items():
        dots = []
        for row in case_rows(rows):
            value = column.value(row.figures)
            if value is not None:
                dots.append(Dot(row.case.reference, column.as_shown(value)))
                plotted_ids.add(row.case.pk)
        if dots:
            groups.append(DotGroup(name, dots))
    if not groups:
        return None
    largest = sorted(groups, key=lambda group: -len(group.dots))[:MAX_GROUPS]
    caption = "Each dot is a case, and the bar is the median."
    if missing := len({row.case.pk for row in slide_rows} - plotted_ids):
        caption += f" The figure is undefined for {counted(missing, 'case')}."
    if len(groups) > MAX_GROUPS:
        caption += f" These are the {MAX_GROUPS} largest of {len(groups):,} groups."
    return Figure(dot_plot(column.title, sorted(largest, key=_natural_order), "case"), caption)


def _natural_order(group: DotGroup) -> tuple[bool, float, str]:
    first_word = group.name.partition(" ")[0]
    number = float(first_word) if first_word.replace(".", "", 1).isdecimal() else np.inf
    return group.name == NOT_GIVEN, number, group.name.casefold()
