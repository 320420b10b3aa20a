"""Coordinates for the charts that templates draw as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import F

from coverslip.projects.models import Project
from training.models import Round

LEFT, RIGHT, TOP, BOTTOM = 44, 390, 12, 152
ROUNDS_CHARTED = 100


@dataclass(frozen=True)
class Curve:
    title: str
    points: list[tuple[str, str]]
    ticks: list[tuple[float, str]]
    last: float


def curve(title: str, points: Sequence[Sequence[float]]) -> Curve:
    """Values over a stretch from 0 to 1."""
    top = max(1.0, *(value for _, value in points))
    placed = [(f"{LEFT + x * (RIGHT - LEFT):.1f}", f"{BOTTOM - y / top * (BOTTOM - TOP):.1f}") for x, y in points]
    ticks = [(BOTTOM - share * (BOTTOM - TOP), f"{share * top:.2f}") for share in (0, 0.25, 0.5, 0.75, 1)]
    return Curve(title, placed, ticks, points[-1][1])


@dataclass(frozen=True)
class Effort:
    """`marks` has, for each point of the curve, its place, its round, and the ends of its interval if it has one."""

    curve: Curve
    marks: list[tuple[tuple[str, str], Round, list[tuple[str, str]]]]
    most: int


def effort_chart(project: Project) -> Effort | None:
    """The newest round's leading metric against the shapes and labels behind each validated round, oldest first."""
    validated = project.rounds.exclude(version=None).exclude(version__gate_scores={})
    rounds = validated.only("project", "number", "effort").annotate(
        metric=F("version__evaluation__metrics__0"),
        promoted=F("version__promoted"),
        promoted_at=F("version__promoted_at"),
    )
    scored = [(each, each.metric) for each in rounds[:ROUNDS_CHARTED] if each.metric][::-1]
    title = scored[-1][1]["title"] if scored else ""
    values = [(each, metric["value"]) for each, metric in scored if metric["title"] == title]
    values = [(each, value) for each, value in values if value["estimate"] is not None]
    if not values:
        return None
    most = max(1, *(each.effort for each, _ in values))
    line = curve(title, [(each.effort / most, value["estimate"]) for each, value in values])
    intervals = [
        curve(title, [(each.effort / most, value[end]) for end in ("low", "high")]).points
        if value["low"] is not None
        else []
        for each, value in values
    ]
    return Effort(line, list(zip(line.points, (each for each, _ in values), intervals, strict=True)), most)
