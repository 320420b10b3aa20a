"""A dot for each value, in a row for each group, with the group's median."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from coverslip.charts.line_chart import round_axis
from coverslip.charts.svg import Axis, Plot, shorten
from coverslip.wording import counted, written_number

LEFT = 170
RIGHT = 620
TOP = 6
ROW_HEIGHT = 56
MEDIAN_WIDTH = 120
DOT_RADIUS = 3.5
MAX_NAME_LENGTH = 24


class Dot(NamedTuple):
    name: str
    value: float


class DotGroup(NamedTuple):
    name: str
    dots: Sequence[Dot]


def dot_plot(title: str, groups: Sequence[DotGroup], noun: str) -> Plot:
    """`noun` is what a dot stands for. The axis includes zero."""
    values = [0.0]
    for group in groups:
        values += [dot.value for dot in group.dots]
    x_axis, ticks = round_axis(values if any(values) else [0, 1], None, LEFT, RIGHT)
    plot = Plot(title, x_axis, Axis(0, 1, TOP + ROW_HEIGHT * len(groups), TOP), margin=MEDIAN_WIDTH)
    plot.draw_x_axis(title, ticks)
    for index, group in enumerate(groups):
        _draw_group(plot, group, TOP + ROW_HEIGHT * (index + 0.5), noun)
    return plot


def _draw_group(plot: Plot, group: DotGroup, middle: float, noun: str) -> None:
    plot.text(LEFT - 14, middle - 8, shorten(group.name, MAX_NAME_LENGTH), "end")
    plot.text(LEFT - 14, middle + 8, counted(len(group.dots), noun), "end", "muted")
    reach = ROW_HEIGHT / 2 - 2 * DOT_RADIUS
    stacks = defaultdict[int, list[Dot]](list)  # dots that would cover each other
    for dot in sorted(group.dots, key=lambda dot: dot.value):
        stacks[round(plot.x(dot.value) / (2 * DOT_RADIUS))].append(dot)
    step = min(2 * DOT_RADIUS, 2 * reach / max(map(len, stacks.values())))
    for stack in stacks.values():
        for position, dot in enumerate(stack):
            y = middle + step * (position - (len(stack) - 1) / 2)
            plot.marker(plot.x(dot.value), y, "group0", f"{dot.name}: {written_number(dot.value)}", DOT_RADIUS)
    central = median(dot.value for dot in group.dots)
    plot.line([(plot.x(central), middle - reach), (plot.x(central), middle + reach)], "ink", 2.5)
    plot.text(RIGHT + 16, middle, f"median {written_number(central)}")
