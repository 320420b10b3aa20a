"""The records that every format is read into and written from."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.wording import counted

# Names that mean the same in every project.
BACKGROUND = "background"
IGNORE = "ignore"
REVIEWED = "reviewed"
REJECTED = "rejected"
UNCLASSIFIED = "unclassified"

NO_GEOMETRY = "left out, for having no geometry"
MAX_REPORTED_POSITIONS = 3


@dataclass(frozen=True, slots=True)
class AnnotationItem:
    """One shape of an annotation file.

    `name` is the class as the file spells it: empty where there is none. Once `mapped`, it is the project's name.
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

    def shifted(self, x: float, y: float) -> "AnnotationItem":
        if x == 0 and y == 0:
            return self
        geometry = shapely.transform(self.geometry, lambda xy: np.add(xy, (x, y)))
        return replace(self, geometry=geometry)


class ShapeReport:
    """Counts the shapes that were repaired or left out, by outcome, and keeps the first few positions of each."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.remarks: list[str] = []
        self._positions: dict[str, list[str]] = defaultdict(list)

    def add(self, outcome: str, where: BaseGeometry | None = None) -> None:
        """`outcome` completes the sentence "3 shapes ...". It begins with "left out" if they were."""
        self.counts[outcome] += 1
        positions = self._positions[outcome]
        if where is not None and not where.is_empty and len(positions) < MAX_REPORTED_POSITIONS:
            left, top, right, bottom = where.bounds
            positions.append(f"x {(left + right) / 2:.0f}, y {(top + bottom) / 2:.0f}")

    @property
    def left_out(self) -> int:
        return sum(count for outcome, count in self.counts.items() if outcome.startswith("left out"))

    def sentences(self) -> list[str]:
        return self.remarks + [self._sentence(outcome) for outcome in self.counts]

    def _sentence(self, outcome: str) -> str:
        count = self.counts[outcome]
        positions = self._positions[outcome]
        sentence = f"{counted(count, 'shape')} {outcome}"
        if not positions:
            return f"{sentence}."
        ellipsis = "; ..." if count > len(positions) else ""
        return f"{sentence} (at {'; '.join(positions)}{ellipsis})."


class CoordinateOrigin(Enum):
    """Where a format's coordinates begin."""

    SLIDE = auto()
    SCANNED_AREA = auto()
    GLASS_CENTRE = auto()


@dataclass
class AnnotationSet:
    """The annotations of one image, in the file's own coordinates. Only COCO names the `image`."""

    items: list[AnnotationItem] = field(default_factory=list)
    image: str = ""
    size: tuple[int, int] | None = None
    mpp: float | None = None
    origin: CoordinateOrigin = CoordinateOrigin.SLIDE
    report: ShapeReport = field(default_factory=ShapeReport)


@dataclass(frozen=True)
class SlideFrame:
    """The slide that shapes are placed on. `corner` is that of its scanned area, and `path` its original file."""

    name: str
    width: int
    height: int
    corner: tuple[float, float] = (0, 0)
    mpp: float | None = None
    planes: int | None = None
    path: Path | None = None
