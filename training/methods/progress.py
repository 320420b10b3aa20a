"""Dividing the progress of some work among its steps."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from training.methods.interface import Reporter

T = TypeVar("T")


def stage(report: Reporter, start: float, share: float, title: str = "") -> Reporter:
    """A reporter for a step that takes this share of the work, from `start` on. A `title` replaces its messages."""

    def report_step(fraction: float, message: str = "", curves: Mapping[str, float] | None = None) -> None:
        report(start + share * fraction, title or message, curves)

    return report_step


def stepping(items: Sequence[T], report: Reporter, message: str = "") -> Iterator[T]:
    """Yield the items, and report before each. The message may have a `{}` for its number and one for the total."""
    for done, item in enumerate(items):
        report(done / len(items), message.format(done + 1, len(items)))
        yield item
