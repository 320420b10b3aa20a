"""The charts of rounds: training curves, and accuracy against the number of annotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from coverslip.charts.line_chart import round_axis
from coverslip.charts.svg import Axis, Plot
from coverslip.projects.models import Project
from coverslip.wording import counted
from training.rounds.models import Round

LEFT = 44
RIGHT = 420
TOP = 12
BOTTOM = 162
MAX_ROUNDS = 100
MAX_DOTS = 30


@dataclass(frozen=True)
class Curve:
    """A line chart, with its title and its last value."""

    title: str
    last: float
    plot: Plot

    @property
    def svg(self) -> SafeString:
        return mark_safe(self.plot.svg())  # a drawing escapes all that is put into it


@dataclass(frozen=True)
class _ScoredRound:
    round: Round
    promoted: bool
    was_promoted: bool
    title: str
    value: dict[str, Any]
    """The stored `Estimate` of its leading metric."""


def training_curve(title: str, points: Sequence[Sequence[float]]) -> Curve:
    """The chart of points of (progress, value), where progress runs from 0 to 1."""
    curve = _line_chart(title, "Course of the training", {0: "start", 1: "end"}, points)
    if len(points) <= MAX_DOTS:
        for progress, value in points:
            curve.plot.marker(curve.plot.x(progress), curve.plot.y(value), "model", size=2)
    return curve


def effort_chart(project: Project) -> Curve | None:
    """The newest round's leading metric against the number of shapes and labels behind each validated round."""
    rounds = _scored_rounds(project)
    if not rounds:
        return None
    title = rounds[-1].title
    rounds = [scored for scored in rounds if scored.title == title and scored.value["estimate"] is not None]
    if not rounds:
        return None
    points = [(scored.round.effort, scored.value["estimate"]) for scored in rounds]
    max_effort = max(1, *(effort for effort, _ in points))
    curve = _line_chart(title, "Shapes and labels learnt from", {0: "0", max_effort: f"{max_effort:,}"}, points)
    for scored in rounds:
        _draw_round(curve.plot, scored)
    return curve


def _line_chart(title: str, x_title: str, x_ticks: dict[float, str], points: Sequence[Sequence[float]]) -> Curve:
    values = [value for _, value in points]
    y_axis, y_ticks = round_axis([0, 1, *values], None, BOTTOM, TOP)
    plot = Plot(f"{title} against {x_title.lower()}", Axis(0, max(x_ticks), LEFT, RIGHT), y_axis)
    plot.draw_x_axis(x_title, x_ticks)
    plot.draw_y_axis("", y_ticks)
    plot.line([(plot.x(x), plot.y(y)) for x, y in points], "model", 2)
    return Curve(title, values[-1], plot)


def _scored_rounds(project: Project) -> list[_ScoredRound]:
    """The latest validated rounds, oldest first."""
    validated = project.rounds.exclude(version=None).exclude(version__gate_scores={})
    rows = validated.only("project", "number", "effort").annotate(
        metric=F("version__evaluation__metrics__0"),
        promoted=F("version__promoted"),
        promoted_at=F("version__promoted_at"),
    )
    rounds = []
    for row in rows[:MAX_ROUNDS]:
        if row.metric:
            was_promoted = row.promoted_at is not None
            rounds.append(_ScoredRound(row, row.promoted, was_promoted, row.metric["title"], row.metric["value"]))
    return rounds[::-1]


def _draw_round(plot: Plot, scored: _ScoredRound) -> None:
    """Its interval, and a dot that links to its page. The dot is hollow if its version was never promoted."""
    round_ = scored.round
    value = scored.value
    x = plot.x(round_.effort)
    y = plot.y(value["estimate"])
    if value["low"] is not None:
        plot.line([(x, plot.y(value["low"])), (x, plot.y(value["high"]))], "model")
    label = f"{round_}: {value['estimate']:.2f} on {counted(value['n'], 'validation case')}"
    tip = f"{label}, after {round_.effort:,} shapes and labels"
    radius = 5.5 if scored.promoted else 4
    with plot.inside("a", href=reverse("round", args=[round_.pk]), aria_label=label):
        plot.add("circle", "model", cx=x, cy=y, fill="currentColor", r=radius, tip=tip)
        if not scored.was_promoted:
            plot.add("circle", "paper", cx=x, cy=y, fill="currentColor", r=2.5, pointer_events="none")
