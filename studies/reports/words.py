"""Figures as the report spells them."""

from collections.abc import Callable
from dataclasses import dataclass

from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.stats.intervals import Statistic
from coverslip.wording import counted

Format = Callable[[float], str]
REFERENCES = {
    "truth": "the known truth",
    "consensus": "the experts’ consensus",
    "others": "the consensus of the other experts",
}
MEASURES = {
    "sensitivity": "Positives found (sensitivity)",
    "specificity": "Negatives cleared (specificity)",
    "accuracy": "Right answers (accuracy)",
    "auc": "Area under the ROC curve",
}


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""


def share(value: float) -> str:
    """Only all is 100%, and only none 0%."""
    text = f"{value:.0%}"
    return {"100%": ">99%", "0%": "<1%"}.get(text, text) if 1e-9 < value < 1 - 1e-9 else text


def decimal(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def area(value: float) -> str:
    return f"{value:.3f}"


def points(value: float) -> str:
    return f"{100 * value:+z.1f}".replace("-", "−")


def ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def percent(value: float) -> str:
    """A share that somebody chose, exactly."""
    return f"{100 * value:g}%"


def p_value(value: float | None) -> str:
    return "undefined" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def span(figure: Statistic, form: Format) -> str:
    return f"{form(figure.low or 0)} to {form(figure.high or 0)}"


def cell(figure: Statistic | None, form: Format = share, *, sized: bool = False) -> Cell:
    """The figure, over its count and interval. A handful of cases gets its count alone."""
    if figure is None:
        return Cell("")
    if figure.estimate is None:
        return Cell("undefined", figure.reason.removeprefix("undefined, "))
    text = form(figure.estimate)
    if figure.hits is not None:
        text = f"{figure.hits:,} of {figure.n:,}"
    if figure.n < MIN_CASES_FOR_INTERVAL and form is not points:
        return Cell(text, "" if figure.hits is not None else f"only {counted(figure.n, 'case')}")
    if figure.hits is not None:
        return Cell(text, f"{form(figure.estimate)} ({span(figure, form)})")
    return Cell(text, f"{span(figure, form)}; {counted(figure.n, 'case')}" if sized else span(figure, form))


def phrase(figure: Statistic, form: Format = share) -> str:
    """For use inside a sentence."""
    if figure.estimate is None:
        return figure.reason
    if figure.n < MIN_CASES_FOR_INTERVAL:
        return f"{form(figure.estimate)} on only {counted(figure.n, 'case')}"
    return f"{form(figure.estimate)}, 95% interval {span(figure, form)}"


def joined(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def group_name(group: str) -> str:
    return f"Average {group}"
