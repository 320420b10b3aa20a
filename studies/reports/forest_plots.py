"""Estimates with their intervals, one to a row."""

import math
from typing import NamedTuple

from coverslip.charts.svg import Axis, Drawing, Figure, Plot, shorten
from coverslip.reports.formatting import Format, format_points, format_statistic
from coverslip.stats.analysis import Results
from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.stats.intervals import Statistic
from studies.reports.accuracy_tables import not_classifiable_note
from studies.reports.colours import group_tone
from studies.reports.curves import percent_labels
from studies.reports.headline import leading_comparison
from studies.reports.terms import MEASURES, REFERENCES, group_label, measure_format, reader_label

WIDTH = 520
TOP = 6
ROW_HEIGHT = 22
MARGIN_ROW_HEIGHT = 56
LABEL_WIDTH = 140
MAX_READERS = 40


class ForestRow(NamedTuple):
    label: str
    tone: str
    statistic: Statistic


def accuracy_figure(results: Results) -> Figure | None:
    """The accuracy of each model, group and reader; for ratings, the area under the ROC curve."""
    rows = _summary_rows(results) + _reader_rows(results)
    rows = [row for row in rows if row.statistic.estimate is not None]
    if not rows:
        return None
    lowest = min(row.statistic.low or 0 for row in rows)
    x_axis = Axis(min(math.floor(10 * lowest) / 10, 0.9), 1, LABEL_WIDTH + 14, WIDTH - 60)
    y_axis = Axis(0, 1, TOP + ROW_HEIGHT * len(rows), TOP)
    if results.ratings:
        title = "Area by reader"
        measure = "auc"
        ticks = {tick: f"{tick:g}" for tick in x_axis.percent_ticks()}
    else:
        title = "Accuracy by reader"
        measure = "accuracy"
        ticks = percent_labels(x_axis)
    plot = Plot(title, x_axis, y_axis, margin=60)
    plot.draw_x_axis(MEASURES[measure], ticks)
    for index, row in enumerate(rows):
        _draw_row(plot, row, TOP + ROW_HEIGHT * (index + 0.5), measure_format(measure))
    return Figure(plot, _accuracy_caption(results, rows))


def _summary_rows(results: Results) -> list[ForestRow]:
    """The rows of the models and of the groups."""
    if results.ratings:
        rows = [ForestRow(model.name, "model", model.auc) for model in results.models if model.auc]
        return [*rows, ForestRow("Average expert", "group0", results.ratings.mean_reader)]
    rows = []
    for model in results.models_with_answers:
        rows.append(ForestRow(model.name, "model", model.against[results.lead].accuracy))
    for name, group in list(results.groups.items())[:MAX_READERS]:
        if group.readers > 1:
            rows.append(ForestRow(group_label(name), group_tone(results, name), group.against[results.lead].accuracy))
    return rows


def _reader_rows(results: Results) -> list[ForestRow]:
    """The rows of the readers with the most votes, by group and then from the best down."""
    rows = []
    for reader in sorted(results.readers, key=lambda reader: -reader.votes)[:MAX_READERS]:
        if results.ratings:
            statistic = results.ratings.readers[reader.reader.name]
        else:
            statistic = reader.against[results.lead].accuracy
        rows.append(ForestRow(reader_label(reader.reader), group_tone(results, reader.reader.group), statistic))
    return sorted(rows, key=lambda row: (row.tone, -(row.statistic.estimate or 0)))


def _draw_row(plot: Plot, row: ForestRow, y: float, number_format: Format) -> None:
    statistic = row.statistic
    estimate = statistic.estimate or 0
    is_summary = row.tone == "model" or row.label.startswith(group_label(""))
    plot.text(LABEL_WIDTH, y, shorten(row.label, 20), "end", font_weight="bold" if is_summary else "normal")
    if statistic.n >= MIN_CASES_FOR_INTERVAL:
        plot.line([(plot.x(statistic.low or 0), y), (plot.x(statistic.high or 0), y)], row.tone, 1.5)
    plot.marker(plot.x(estimate), y, row.tone, f"{row.label}: {format_statistic(statistic, number_format)}")
    plot.text(WIDTH - 8, y, number_format(estimate), "end", "muted")


def _accuracy_caption(results: Results, rows: list[ForestRow]) -> str:
    reference = REFERENCES["truth" if results.ratings else results.lead]
    intervals = "95% intervals"
    if any(row.statistic.n < MIN_CASES_FOR_INTERVAL for row in rows):
        intervals += f" from {MIN_CASES_FOR_INTERVAL} cases up"
    caption = f"Against {reference}, with {intervals}.{not_classifiable_note(results)}"
    if len(results.readers) > MAX_READERS:
        caption += f" These are the {MAX_READERS} readers with the most votes."
    return caption


def margin_figure(results: Results) -> Figure | None:
    """The model minus the average expert in each endpoint, against the margin of non-inferiority."""
    comparison = leading_comparison(results)
    if not comparison or comparison.verdict == "undefined":
        return None
    gaps = {}
    widest = comparison.margin
    for measure in comparison.endpoint:
        gap = comparison.measures[measure].difference
        if gap.estimate is not None:
            gaps[measure] = gap
            widest = max(widest, abs(gap.low or 0), abs(gap.high or 0))
    reach = min(math.ceil(10 * widest + 0.1) / 10, 1)
    x_axis = Axis(-reach, reach, 24, WIDTH - 24)
    bottom = 26 + MARGIN_ROW_HEIGHT * len(gaps)
    drawing = Drawing("The model minus the average expert", WIDTH, bottom + 46)
    _draw_margin_axis(drawing, x_axis, comparison.margin, bottom)
    for index, (measure, gap) in enumerate(gaps.items()):
        y = 62 + MARGIN_ROW_HEIGHT * index
        drawing.text(x_axis.start + 4, y - 22, MEASURES[measure])
        drawing.line([(x_axis(gap.low or 0), y), (x_axis(gap.high or 0), y)], "model", 2.5)
        drawing.marker(x_axis(gap.estimate or 0), y, "model", format_statistic(gap, format_points), size=5)
    return Figure(drawing, "The model is non-inferior if each 95% interval lies wholly to the right of the margin.")


def _draw_margin_axis(drawing: Drawing, x_axis: Axis, margin: float, bottom: int) -> None:
    for tick in x_axis.percent_ticks(8):
        x = x_axis(tick)
        label = format_points(tick).removesuffix(".0") if tick else "0"
        drawing.line([(x, 22), (x, bottom)], "faint" if tick else "muted")
        drawing.text(x, bottom + 14, label, "middle", "muted")
    margin_x = x_axis(-margin)
    drawing.line([(margin_x, 22), (margin_x, bottom)], "ink", 1.5, "5 4")
    drawing.text(margin_x, 10, "margin", "middle")
    drawing.text(x_axis.start, bottom + 34, "← model worse", tone="muted")
    drawing.text(WIDTH / 2, bottom + 34, "Points", "middle")
    drawing.text(x_axis.end, bottom + 34, "model better →", "end", "muted")
