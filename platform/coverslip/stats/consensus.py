"""The experts' joint answer for each case."""

from dataclasses import dataclass

from coverslip.stats.study import Study


@dataclass(frozen=True)
class Consensus:
    answers: dict[str, str | None]
    """For every case, adjudications included. None is "no consensus"."""
    ties: dict[str, list[str]]
    """The cases on which the experts are evenly split, adjudicated or not, with the answers they are split between."""


def find_consensus(study: Study) -> Consensus:
    raise NotImplementedError
