"""What a scan finds in one region of a slide, and the JSON in which that is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import shapely

from coverslip.storage.seals import read_sealed_json
from training.methods.interface import Found

Cell = tuple[int, int]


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


def read_region(folder: Path, cell: Cell) -> RegionResult | None:
    """None if the file is missing or damaged."""
    stored = read_sealed_json(region_path(folder, cell))
    return RegionResult.from_json(stored) if stored else None


def region_path(folder: Path, cell: Cell) -> Path:
    column, row = cell
    return folder / "regions" / f"{column}_{row}.json"


def _encode(objects: Sequence[Found]) -> list[list[Any]]:
    geometries = shapely.to_wkb([found.geometry for found in objects])
    rows = []
    for found, wkb in zip(objects, geometries, strict=True):
        rows.append([found.name, wkb.hex(), float(found.score), found.faint, found.sureness])
    return rows


def _decode(rows: list[list[Any]]) -> list[Found]:
    # GEOS reads hexadecimal digits several times more slowly than Python does.
    geometries = shapely.from_wkb([bytes.fromhex(row[1]) for row in rows])
    return [Found(name, geometry, *rest) for (name, _, *rest), geometry in zip(rows, geometries, strict=True)]
