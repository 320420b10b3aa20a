"""What a user states about her tables, because they do not say it themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

READER = "reader"
IGNORE = "ignore"
TRUTH = "truth"
MODEL = "model"
PATIENT = "patient"
ROLES = (READER, IGNORE, TRUTH, MODEL, PATIENT)

ANSWER = "answer"
MISSING_VOTE = "missing"


@dataclass(frozen=True)
class Layout:
    """Answers, columns and readers may be spelt in any letter case."""

    scale: str | None = None
    order: Sequence[str] = ()
    unordered: Sequence[str] = ()
    positive: str | None = None
    not_classifiable: Sequence[str] = ()
    ratings: bool = False
    groups: Mapping[str, str] = field(default_factory=dict)
    """Reader to group."""
    flagged: Sequence[str] = ()
    threshold: float | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    """A column's title or a reader's name to one of `ROLES`."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    """A cell's text to `ANSWER`, `MISSING_VOTE`, "not classifiable", or the answer that it stands for."""


def as_item(name: str, value: str) -> str:
    """`NAME=VALUE` as an item of an option's list, which is a line of CSV."""
    item = f"{name}={value}"
    if "," in item or '"' in item:
        return '"' + item.replace('"', '""') + '"'
    return item
