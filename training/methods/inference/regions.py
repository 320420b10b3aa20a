"""What a scan finds in one region of a slide, and the JSON in which that is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import shapely

from training.methods.interface import Found


@dataclass(frozen=True)
class RegionResult:
    """`whole` findings lie inside the region. `cut` ones reach its edge, and are joined with the neighbours' later."""

    whole: list[Found]
    cut: list[Found]
    faint: list[Found]
    scores: dict[str, float]
    uncertainty: float | None
    has_map: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "whole": _encode(self.whole),
            "cut": _encode(self.cut),
            "faint": _encode(self.faint),
            "scores": self.scores,
            "uncertainty": self.uncertainty,
            "has_map": self.has_map,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            whole=_decode(stored["whole"]),
            cut=_decode(stored["cut"]),
            faint=_decode(stored["faint"]),
            scores=stored["scores"],
            uncertainty=stored["uncertainty"],
            has_map=stored["has_map"],
        )


def _encode(objects: Sequence[Found]) -> list[list[Any]]:
    return [[found.name, found.geometry.wkb_hex, float(found.score), found.faint, found.sureness] for found in objects]


def _decode(rows: list[list[Any]]) -> list[Found]:
    return [Found(name, shapely.from_wkb(wkb), *rest) for name, wkb, *rest in rows]
