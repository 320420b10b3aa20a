"""The charts that methods describe, as SVG."""

import math
from typing import Any

from coverslip.charts.svg import Axis, Plot

LEFT, RIGHT, TOP, BOTTOM = 56, 460, 10, 270
TONES = ("model", "group0", "group1", "group2", "muted", "ink")
DASHES = ("none", "8 3", "2 2")


def round_axis(
    values: list[float], given: list[float] | None, start: float, end: float
) -> tuple[Axis, dict[float, str]]:
    """Over the `given` range or else the values, with round ticks and their labels."""
    low, high = given or (min(values, default=0), max(values, default=1))
    low, high = (low, high) if high > low else (low - 0.5, high + 0.5)
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * each for each in (1, 2, 2.5, 5, 10) if (high - low) / (unit * each) <= 6.01)
    if not given:
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    ticks = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Axis(low, high, start, end), {tick * step: f"{tick * step:.6g}" for tick in ticks}


def line_chart(chart: dict[str, Any]) -> str:
    """Of a `training.methods.results.Chart`. Series of one name share their look and their entry in the legend."""
    points = [point for series in chart["series"] for point in series["points"]]
    x, x_ticks = round_axis([point[0] for point in points], chart["x_range"], LEFT, RIGHT)
    y, y_ticks = round_axis([point[1] for point in points], chart["y_range"], BOTTOM, TOP)
    names = list(dict.fromkeys(series["name"] for series in chart["series"]))
    drawing, dashes_of = Plot(chart["title"], x, y, len(names)), dict[str, str | None]()
    drawing.across(chart["x_title"], x_ticks)
    drawing.up(chart["y_title"], y_ticks)
    for series in reversed(chart["series"]):
        name, shown = series["name"], _within(series, x.high)
        index, placed = names.index(name), [(x(across), y(up)) for across, up in shown]
        tone, dashes_of[name] = TONES[index % len(TONES)], None
        if series["style"] == "points" or len(placed) == 1:
            for (across, up), place in zip(shown, placed, strict=True):
                drawing.marker(*place, tone, f"{name}: {across:.3g}, {up:.3g}")
        else:
            dashes = dashes_of[name] = (
                "4 4" if series["style"] == "dashed" else DASHES[index // len(TONES) % len(DASHES)]
            )
            drawing.line(placed, tone, 2.5 if index == 0 else 1.5, dashes)
    for index, name in enumerate(names):
        drawing.entry(index, name, TONES[index % len(TONES)], dashes_of[name])
    return drawing.svg()


def _within(series: dict[str, Any], limit: float) -> list[list[float]]:
    """A curve ends where it leaves the chart. Points beyond the edge would mislead, so they are left out."""
    inside = [point for point in series["points"] if point[0] <= limit]
    beyond = [point for point in series["points"] if point[0] > limit]
    if series["style"] == "points" or not inside or not beyond:
        return inside
    (x0, y0), (x1, y1) = max(inside), min(beyond)
    return [*sorted(inside), [limit, y0 + (y1 - y0) * (limit - x0) / (x1 - x0)]]
