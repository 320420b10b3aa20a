"""Coordinates for the charts that templates draw as SVG."""

from dataclasses import dataclass

LEFT, RIGHT, TOP, BOTTOM = 44, 390, 12, 152


@dataclass(frozen=True)
class Curve:
    title: str
    points: list[tuple[str, str]]
    ticks: list[tuple[float, str]]
    last: float


def curve(title: str, points: list[list[float]]) -> Curve:
    """Values over a round's progress from 0 to 1."""
    top = max(1.0, *(value for _, value in points))
    placed = [(f"{LEFT + x * (RIGHT - LEFT):.1f}", f"{BOTTOM - y / top * (BOTTOM - TOP):.1f}") for x, y in points]
    ticks = [(BOTTOM - share * (BOTTOM - TOP), f"{share * top:.2f}") for share in (0, 0.25, 0.5, 0.75, 1)]
    return Curve(title, placed, ticks, points[-1][1])
