"""The charts that methods describe, as SVG."""

import math
from typing import Any

from coverslip.charts.svg import Axis, Plot

LEFT = 56
RIGHT = 460
TOP = 10
BOTTOM = 270
TONES = ("model", "group0", "group1", "group2", "muted", "ink")
DASHES = ("none", "8 3", "2 2")


def round_axis(
    values: list[float], given: list[float] | None, start: float, end: float
) -> tuple[Axis, dict[float, str]]:
    """An axis over the `given` range or else the values, and its round ticks with their labels."""
    low, high = given or (min(values, default=0), max(values, default=1))
    if not high > low:
        low -= 0.5
        high += 0.5
    step = _round_step(high - low)
    if not given:
        low = math.floor(low / step + 1e-9) * step
        high = math.ceil(high / step - 1e-9) * step
    ticks = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Axis(low, high, start, end), {tick * step: f"{tick * step:.6g}" for tick in ticks}


def _round_step(extent: float) -> float:
    """The smallest round step that cuts the extent into at most six parts."""
    unit = 10 ** math.floor(math.log10(extent / 5))
    for factor in (1, 2, 2.5, 5):
        if extent / (unit * factor) <= 6.01:
            return unit * factor
    return unit * 10


def line_chart(chart: dict[str, Any]) -> str:
    """The SVG of a `training.methods.results.Chart`."""
    return line_plot(chart).svg()


def line_plot(chart: dict[str, Any]) -> Plot:
    """Series of one name share their look and their legend entry."""
    points = []
    for series in chart["series"]:
        points += series["points"]
    x_axis, x_ticks = round_axis([point[0] for point in points], chart["x_range"], LEFT, RIGHT)
    y_axis, y_ticks = round_axis([point[1] for point in points], chart["y_range"], BOTTOM, TOP)
    names = list(dict.fromkeys(series["name"] for series in chart["series"]))
    plot = Plot(chart["title"], x_axis, y_axis, len(names))
    plot.draw_x_axis(chart["x_title"], x_ticks)
    plot.draw_y_axis(chart["y_title"], y_ticks)
    dashes_by_name = {}
    for series in reversed(chart["series"]):  # the first is drawn on top
        dashes_by_name[series["name"]] = _draw_series(plot, series, names.index(series["name"]))
    for index, name in enumerate(names):
        plot.legend_entry(index, name, TONES[index % len(TONES)], dashes_by_name[name])
    return plot


def _draw_series(plot: Plot, series: dict[str, Any], index: int) -> str | None:
    """Draw a series in the look of the legend's entry `index`. Returns its dashes, or None if it is markers."""
    points = _clip_points(series, plot.x.high)
    tone = TONES[index % len(TONES)]
    if series["style"] == "points" or len(points) == 1:
        for x, y in points:
            plot.marker(plot.x(x), plot.y(y), tone, f"{series['name']}: {x:.3g}, {y:.3g}")
        return None
    dashes = "4 4" if series["style"] == "dashed" else DASHES[index // len(TONES) % len(DASHES)]
    width = 2.5 if index == 0 else 1.5
    plot.line([(plot.x(x), plot.y(y)) for x, y in points], tone, width, dashes)
    return dashes


def _clip_points(series: dict[str, Any], x_limit: float) -> list[list[float]]:
    """The points up to the chart's right edge. A curve that goes on gets a last point on the edge."""
    inside = [point for point in series["points"] if point[0] <= x_limit]
    beyond = [point for point in series["points"] if point[0] > x_limit]
    if series["style"] == "points" or not inside or not beyond:
        return inside
    x0, y0 = max(inside)
    x1, y1 = min(beyond)
    y_at_limit = y0 + (y1 - y0) * (x_limit - x0) / (x1 - x0)
    return [*sorted(inside), [x_limit, y_at_limit]]
