"""The JSON that the gate stores on a version, in `gate_scores` and `gate`."""

from typing import NotRequired, TypedDict


class PartScores(TypedDict):
    """A part's gate metric on one validation set."""

    title: str
    estimate: float
    counts: dict[str, list[float]]
    """By case, the counts that `Part.gate_value` computes the metric from."""


Scores = dict[str, PartScores]
"""By the name of each part whose gate metric is defined."""


class WorseCase(TypedDict):
    """A case on which the new version scores lower than its rival."""

    case: str
    before: float | None
    after: float
    slide: NotRequired[int]
    """Not stored. The round's page adds it."""


class StoredComparison(TypedDict):
    """The fields of a `Comparison`."""

    title: str
    rival: int
    before: float
    after: float
    cases: int
    margin: float
    worse: list[WorseCase]
    low: float | None
    high: float | None


class GateResult(TypedDict, total=False):
    """Empty until the version has been judged."""

    outcome: str
    """The worst outcome of its comparisons, or empty if there are none."""
    comparisons: list[StoredComparison]
    chosen: bool
    """An admin has promoted it."""
    discarded: bool
    """It is an old automatic draft, whose model has been deleted."""
