"""What a method reports about itself, in a form that any page can show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from coverslip.stats.estimates import Estimate


@dataclass(frozen=True)
class Metric:
    """A figure, with a `sentence` in plain words. A gate metric has each case's `counts`, for `Part.gate_value`."""

    key: str
    title: str
    value: Estimate
    sentence: str = ""
    counts: Mapping[str, Sequence[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """A table of results. One that is `by_case` is hidden from users who are reading slides blind."""

    title: str
    note: str
    header: list[str]
    rows: Sequence[Sequence[Any]]
    by_case: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Sequence[float]]
    style: Literal["line", "dashed", "points"] = "line"


@dataclass(frozen=True)
class Chart:
    """A chart of results. Without a range, an axis spans its values."""

    title: str
    note: str
    x_title: str
    y_title: str
    series: Sequence[Series]
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = (0, 1)


@dataclass(frozen=True)
class Mistake:
    """A place where the model was wrong or, under a `heading`, another that is worth a picture.

    `picture` is a PNG file in the folder that the part was given for them.
    """

    slide_id: int
    caption: str
    picture: str
    x: float
    y: float
    heading: str = ""


@dataclass(frozen=True)
class Evaluation:
    """All that there is to show about a model. The evaluations of its parts are joined with `+`.

    `subgroups` has the metrics of each of `Dataset.subgroups`, by its key.
    """

    metrics: list[Metric]
    tables: list[Table] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    subgroups: dict[str, list[Metric]] = field(default_factory=dict)

    def __add__(self, other: "Evaluation") -> "Evaluation":
        subgroups = dict(self.subgroups)
        for key, metrics in other.subgroups.items():
            subgroups[key] = [*subgroups.get(key, ()), *metrics]
        return Evaluation(
            metrics=[*self.metrics, *other.metrics],
            tables=[*self.tables, *other.tables],
            mistakes=[*self.mistakes, *other.mistakes],
            charts=[*self.charts, *other.charts],
            caveats=[*self.caveats, *other.caveats],
            subgroups=subgroups,
        )

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The value of each metric, by its key."""
        return {metric.key: metric.value for metric in self.metrics}


def repeated(evaluation: Evaluation, repeats: int) -> Evaluation:
    """Add the caveat that a cross-validation has simply added up its repeats, and return the evaluation."""
    if repeats > 1:
        evaluation.caveats.append(f"Every field and object is counted {repeats} times, once for each repeat.")
    return evaluation


def written(value: Estimate, form: str, of_ends: str = "") -> str:
    """For a table's cell: the figure in a format such as `.2f`, and any interval."""
    if value.estimate is None:
        return "undefined"
    figure = format(value.estimate, form)
    if value.low is None:
        return figure
    interval_form = of_ends or form
    return f"{figure} ({value.low:{interval_form}} to {value.high:{interval_form}})"


def percent(share: float) -> str:
    """A share as a percentage, with up to four significant digits."""
    return f"{100 * share:.4g}%"


@dataclass(frozen=True)
class Guess:
    """An out-of-fold answer, with the score of each class."""

    answer: str
    scores: Mapping[str, float]


@dataclass(frozen=True)
class HeldOut:
    """What one fold showed: the part's own JSON, and its guesses by `slide-ID` or `shape-ID`, for reader studies."""

    record: Any
    guesses: Mapping[str, Guess] = field(default_factory=dict)
