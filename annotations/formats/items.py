"""Shapes as files hold them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.wording import counted

# Names that mean the same in every project.
BACKGROUND, IGNORE, REVIEWED, REJECTED = "background", "ignore", "reviewed", "rejected"
UNCLASSIFIED = "unclassified"
PLACES_NAMED = 3


@dataclass(frozen=True, slots=True)
class Item:
    """`name` is the class as the file spells it: empty where there is none. Once `mapped`, it is the project's name.

    No `plane` stands for all focal planes. A `remark` is for people to read.
    """

    kind: str
    name: str
    geometry: BaseGeometry
    id: str = ""
    colour: str = ""
    score: float | None = None
    mapped: bool = False
    plane: int | None = None
    remark: str = ""

    def shifted(self, x: float, y: float) -> "Item":
        return (
            replace(self, geometry=shapely.transform(self.geometry, lambda xy: np.add(xy, (x, y)))) if x or y else self
        )


class Report:
    """What was repaired or left out: how often, and the first few places."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._places: dict[str, list[str]] = defaultdict(list)
        self.remarks: list[str] = []

    def add(self, what: str, where: BaseGeometry | None = None) -> None:
        self.counts[what] += 1
        if where is not None and not where.is_empty and len(self._places[what]) < PLACES_NAMED:
            left, top, right, bottom = where.bounds
            self._places[what].append(f"x {(left + right) / 2:.0f}, y {(top + bottom) / 2:.0f}")

    @property
    def left_out(self) -> int:
        return sum(number for what, number in self.counts.items() if what.startswith("left out"))

    def sentences(self) -> list[str]:
        return self.remarks + [
            f"{counted(number, 'shape')} {what}{self._where(what)}." for what, number in self.counts.items()
        ]

    def _where(self, what: str) -> str:
        places = self._places[what]
        return f" (at {'; '.join(places)}{'; ...' * (self.counts[what] > len(places))})" if places else ""


class Zero(Enum):
    """Where a format counts from."""

    SLIDE = auto()
    SCANNED_AREA = auto()
    GLASS_CENTRE = auto()


@dataclass
class Sheet:
    """What a file says about one image, in the file's own coordinates. Only COCO names the `image`."""

    items: list[Item] = field(default_factory=list)
    image: str = ""
    size: tuple[int, int] | None = None
    mpp: float | None = None
    zero: Zero = Zero.SLIDE
    report: Report = field(default_factory=Report)


@dataclass(frozen=True)
class Frame:
    """The slide that shapes go onto or come from. `corner` is that of its scanned area, `path` its original file."""

    name: str
    width: int
    height: int
    corner: tuple[float, float] = (0, 0)
    mpp: float | None = None
    planes: int | None = None
    path: Path | None = None
