"""The charts that methods describe, as SVG."""

import math
from typing import Any

from coverslip_site.reports.drawing import Axis, Drawing, shortened

WIDTH, LEFT, RIGHT, TOP, BOTTOM, LEGEND_LINE = 480, 56, 466, 10, 270, 18
TONES = ("model", "group0", "group1", "group2", "muted", "ink")
DASHES = ("none", "8 3", "2 2")


def _axis(values: list[float], given: list[float] | None, start: float, end: float) -> tuple[Axis, list[float]]:
    low, high = given or (min(values, default=0), max(values, default=1))
    low, high = (low, high) if high > low else (low - 0.5, high + 0.5)
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * each for each in (1, 2, 2.5, 5, 10) if (high - low) / (unit * each) <= 6.01)
    if not given:
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    ticks = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Axis(low, high, start, end), [tick * step for tick in ticks]


def line_chart(chart: dict[str, Any]) -> str:
    """Of a `training.methods.results.Chart`. Series of one name share their look and their entry in the legend."""
    points = [point for series in chart["series"] for point in series["points"]]
    x, x_ticks = _axis([point[0] for point in points], chart["x_range"], LEFT, RIGHT)
    y, y_ticks = _axis([point[1] for point in points], chart["y_range"], BOTTOM, TOP)
    names = list(dict.fromkeys(series["name"] for series in chart["series"]))
    drawing = Drawing(chart["title"], WIDTH, BOTTOM + 50 + LEGEND_LINE * math.ceil(len(names) / 2))
    for tick in x_ticks:
        drawing.line([(x(tick), TOP), (x(tick), BOTTOM)], "faint")
        drawing.text(x(tick), BOTTOM + 12, f"{tick:.6g}", "middle", "muted")
    for tick in y_ticks:
        drawing.line([(LEFT, y(tick)), (RIGHT, y(tick))], "faint")
        drawing.text(LEFT - 6, y(tick), f"{tick:.6g}", "end", "muted")
    drawing.text((LEFT + RIGHT) / 2, BOTTOM + 30, chart["x_title"], "middle")
    drawing.text(-(TOP + BOTTOM) / 2, 10, chart["y_title"], "middle", transform="rotate(-90)")
    for series in reversed(chart["series"]):
        index = names.index(series["name"])
        tone, left, top = TONES[index % len(TONES)], LEFT + index % 2 * 210, BOTTOM + 54 + index // 2 * LEGEND_LINE
        placed = [(x(across), y(up)) for across, up in _within(series, x.high)]
        if series["style"] == "points" or len(placed) == 1:
            for (across, up), place in zip(series["points"], placed, strict=False):
                drawing.marker(*place, tone, f"{series['name']}: {across:.3g}, {up:.3g}")
            drawing.marker(left + 10, top, tone)
        else:
            dashes = "4 4" if series["style"] == "dashed" else DASHES[index // len(TONES) % len(DASHES)]
            for line in (placed, [(left, top), (left + 20, top)]):
                drawing.line(line, tone, 2.5 if index == 0 else 1.5, dashes)
        if series is next(each for each in chart["series"] if each["name"] == series["name"]):
            drawing.text(left + 26, top, shortened(series["name"], 30))
    return drawing.svg()


def _within(series: dict[str, Any], limit: float) -> list[list[float]]:
    """A curve ends where it leaves the chart. Points beyond the edge would mislead, so they are left out."""
    inside = [point for point in series["points"] if point[0] <= limit]
    beyond = [point for point in series["points"] if point[0] > limit]
    if series["style"] == "points" or not inside or not beyond:
        return inside
    (x0, y0), (x1, y1) = max(inside), min(beyond)
    return [*sorted(inside), [limit, y0 + (y1 - y0) * (limit - x0) / (x1 - x0)]]
