"""The options for analysing a table of votes, as the command, the API and the pages take them."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path

from coverslip.errors import CoverslipError
from coverslip.stats.layout import Layout
from coverslip.stats.study import ConsensusMethod, Endpoint, Reference, Study

TABLES = ("votes", "truth", "scores", "assisted", "adjudications")
PAIR = re.compile(r"(?P<name>.+?)=(?P<value>(?:[<>]=|[^=])*)")


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    """Lists are as people type them: `a,b,c` or `NAME=VALUE,...`. What is not set is taken from a study's key."""

    votes: str
    truth: str | None = None
    scores: str | None = None
    assisted: str | None = None
    adjudications: str | None = None
    roles: str = ""
    meanings: str = ""
    scale: str | None = None
    order: str = ""
    unordered: str = ""
    positive: str = ""
    not_classifiable: str = ""
    ratings: bool = False
    groups: str = ""
    flagged: str = ""
    threshold: float | None = None
    consensus: ConsensusMethod | None = None
    reference: Reference | None = None
    endpoint: Endpoint | None = None
    margin: float | None = None
    prevalence: float | None = None
    balanced: bool = False
    title: str = ""

    def paths(self) -> dict[str, Path]:
        """Those of the `TABLES` that were given."""
        return {name: Path(getattr(self, name)) for name in TABLES if getattr(self, name)}

    def layout(self) -> Layout:
        return Layout(
            scale=self.scale or None,
            order=_parse_list(self.order),
            unordered=_parse_list(self.unordered),
            positive=self.positive or None,
            not_classifiable=_parse_list(self.not_classifiable),
            ratings=self.ratings,
            groups=_parse_pairs(self.groups, "Give groups as NAME=GROUP, such as anna=beginner,ben=beginner."),
            flagged=_parse_list(self.flagged),
            threshold=self.threshold,
            roles=_parse_pairs(self.roles, "Give roles as NAME=ROLE, such as Sum=ignore,PCR=truth."),
            meanings=_parse_pairs(self.meanings, "Give meanings as TEXT=MEANING, such as None=missing."),
        )

    def applied_to(self, study: Study) -> Study:
        """The study with the choices that no table has a say in."""
        study = replace(
            study,
            title=self.title or study.title,
            consensus=self.consensus or study.consensus,
            reference=self.reference or study.reference,
            endpoint=self.endpoint or study.endpoint,
            margin=study.margin if self.margin is None else self.margin,
            prevalence=study.prevalence if self.prevalence is None else self.prevalence,
            balanced=self.balanced or study.balanced,
        )
        if (study.reference == "truth" or self.ratings) and not study.truth:
            raise CoverslipError("That needs the truth (--truth), as a table of case and truth.")
        return study


def _parse_list(text: str) -> list[str]:
    """The items of `a,b,c`. An item in double quotes may hold a comma."""
    line = " ".join(text.split())
    items = next(csv.reader([line], skipinitialspace=True), [])
    return [item.strip() for item in items if item.strip()]


def _parse_pairs(text: str, advice: str) -> dict[str, str]:
    """The items of `NAME=VALUE,...`. The sign in an answer such as ">=50%" separates nothing."""
    pairs = {}
    for item in _parse_list(text):
        match = PAIR.fullmatch(item)
        if not match:
            raise CoverslipError(advice)
        pairs[match["name"].strip()] = match["value"].strip()
    return pairs
