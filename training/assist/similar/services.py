"""What the assistant does for this tool."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from training.assist.service import Service


@dataclass(frozen=True)
class Example:
    """What is searched for. `geometry` is GeoJSON, and `kind` that of a shape."""

    slide_id: int
    class_id: int
    kind: str
    geometry: dict[str, Any]

    @property
    def search(self) -> str:
        """The name under which answers are kept. It is the same whenever this example is searched for."""
        content = json.dumps([self.slide_id, self.class_id, self.geometry], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Place:
    """A point in level-0 pixels."""

    slide_id: int
    x: float
    y: float


@dataclass(frozen=True)
class SearchQuestion:
    user_id: int
    example: Example
    count: int


@dataclass(frozen=True)
class Matches:
    """The most similar place comes first. So many slides were `searched` whole."""

    level: int
    searched: int
    places: list[Place]


@dataclass(frozen=True)
class ProposalQuestion:
    example: Example
    place: Place


@dataclass(frozen=True)
class Proposal:
    """The shape that accepting a place would store. It is `taken` if that object has been annotated already."""

    kind: str
    geometry: dict[str, Any]
    taken: bool = False
    note: str = ""


SEARCH = Service("similar-search", "training.assist.similar.search:search", SearchQuestion, Matches)
PROPOSE = Service("similar-proposal", "training.assist.similar.proposals:propose", ProposalQuestion, Proposal)
SERVICES = (SEARCH, PROPOSE)
