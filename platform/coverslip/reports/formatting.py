"""Numbers, estimates and names as reports write them."""

from collections.abc import Callable

from coverslip.stats.estimates import MIN_CASES_FOR_INTERVAL
from coverslip.stats.intervals import Statistic
from coverslip.wording import counted

Format = Callable[[float], str]


def format_share(value: float) -> str:
    """In whole percent. Only all is 100%, and only none 0%."""
    text = f"{value:.0%}"
    if text == "100%" and value < 1 - 1e-9:
        return ">99%"
    if text == "0%" and value > 1e-9:
        return "<1%"
    return text


def format_decimal(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def format_area(value: float) -> str:
    return f"{value:.3f}"


def format_points(value: float) -> str:
    """A difference of shares, in percentage points with a sign."""
    return f"{100 * value:+z.1f}".replace("-", "−")


def format_ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def format_percent(value: float) -> str:
    """A share that somebody chose, without rounding."""
    return f"{100 * value:g}%"


def format_p_value(value: float | None) -> str:
    if value is None:
        return "undefined"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def format_interval(statistic: Statistic, number_format: Format) -> str:
    return f"{number_format(statistic.low or 0)} to {number_format(statistic.high or 0)}"


def format_statistic(statistic: Statistic, number_format: Format = format_share) -> str:
    """The estimate with its interval, for use inside a sentence."""
    if statistic.estimate is None:
        return statistic.reason
    estimate = number_format(statistic.estimate)
    if statistic.n < MIN_CASES_FOR_INTERVAL:
        return f"{estimate} on only {counted(statistic.n, 'case')}"
    return f"{estimate}, 95% interval {format_interval(statistic, number_format)}"


def because_clause(reason: str) -> str:
    """The part of an undefined figure's reason that starts with "because"."""
    return reason.removeprefix("undefined, ")


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def join_with_and(items: list[str]) -> str:
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"
