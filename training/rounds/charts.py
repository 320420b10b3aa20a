"""The charts of rounds: training as it goes on, and accuracy for the work put in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from django.db.models import F
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from coverslip.charts.line_chart import round_axis
from coverslip.charts.svg import Axis, Plot
from coverslip.projects.models import Project
from coverslip.wording import counted

LEFT, RIGHT, TOP, BOTTOM = 44, 420, 12, 162
ROUNDS_CHARTED, MOST_DOTS = 100, 30


@dataclass(frozen=True)
class Curve:
    title: str
    last: float
    plot: Plot

    @property
    def svg(self) -> SafeString:
        return mark_safe(self.plot.svg())  # a drawing escapes all that is put into it


def _curve(title: str, x_title: str, x_ticks: dict[float, str], points: Sequence[Sequence[float]]) -> Curve:
    y, y_ticks = round_axis([0, 1, *(value for _, value in points)], None, BOTTOM, TOP)
    plot = Plot(f"{title} against {x_title.lower()}", Axis(0, max(x_ticks), LEFT, RIGHT), y)
    plot.across(x_title, x_ticks)
    plot.up("", y_ticks)
    plot.line([(plot.x(across), y(up)) for across, up in points], "model", 2)
    return Curve(title, points[-1][1], plot)


def curve(title: str, points: Sequence[Sequence[float]]) -> Curve:
    """Values over a stretch from 0 to 1."""
    drawn = _curve(title, "Course of the training", {0: "start", 1: "end"}, points)
    for across, up in points if len(points) <= MOST_DOTS else ():
        drawn.plot.marker(drawn.plot.x(across), drawn.plot.y(up), "model", size=2)
    return drawn


def effort_chart(project: Project) -> Curve | None:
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
    points = [(each.effort, value["estimate"]) for each, value in values]
    drawn = _curve(title, "Shapes and labels learnt from", {0: "0", most: f"{most:,}"}, points)
    plot = drawn.plot
    for each, value in values:
        x, y = plot.x(each.effort), plot.y(value["estimate"])
        if value["low"] is not None:
            plot.line([(x, plot.y(value[end])) for end in ("low", "high")], "model")
        tip = f"{each}: {value['estimate']:.2f} on {counted(value['n'], 'validation case')}"
        with plot.inside("a", href=reverse("round", args=[each.pk]), aria_label=tip):
            dot = partial(plot.add, "circle", cx=x, cy=y, fill="currentColor")
            dot("model", r=5.5 if each.promoted else 4, tip=f"{tip}, after {each.effort:,} shapes and labels")
            if not each.promoted_at:
                dot("paper", r=2.5, pointer_events="none")
    return drawn
