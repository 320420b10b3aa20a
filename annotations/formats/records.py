"""The records that every format is read into and written from."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.file_grid import FileGrid
from coverslip.wording import counted, listed

# Names that mean the same in every project.
BACKGROUND = "background"
IGNORE = "ignore"
REVIEWED = "reviewed"
REJECTED = "rejected"
UNCLASSIFIED = "unclassified"

# Kinds of item that only serve to measure. They have no class, and their name is the item's `remark`.
DISTANCE = "distance"
MEASURING = "measuring"

# Flags by which a file says that a shape is no sure, single object of its class.
CROWD = "crowd"
DIFFICULT = "difficult"
FLAGS = (CROWD, DIFFICULT)

NO_GEOMETRY = "left out, for having no geometry"
LATER_TIME_POINT = "left out, for belonging to a later time point"
MAX_REPORTED_POSITIONS = 3
MAX_REPORTED_ATTRIBUTES = 40
UNSET_VALUES: tuple[object, ...] = (None, False, "", "0", "false", "False", [], {})


@dataclass(frozen=True, slots=True)
class AnnotationItem:
    """One shape of an annotation file.

    `name` is the class as the file spells it: empty where there is none. Once `mapped`, it is the project's name.
    No `plane` stands for all focal planes. A `remark` is for people to read. A `flag` is `CROWD` or `DIFFICULT`.
    A shape that was exported from a project has its `id`, and the `version` that it had then.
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
    flag: str = ""
    version: int | None = None
    measurements: Mapping[str, float] | None = None
    is_stated_outline: bool = field(default=False, compare=False)  # its file says that it is no box

    @property
    def is_measurement(self) -> bool:
        return self.kind in (DISTANCE, MEASURING)

    @property
    def flagged_name(self) -> str:
        """The name under which it is mapped to a class, such as "ring (crowd)"."""
        return f"{self.name or UNCLASSIFIED} ({self.flag})" if self.flag else self.name

    def in_file(self, grid: FileGrid | None) -> "AnnotationItem":
        """On the picture as its file stores it, which is how QuPath and ASAP show it."""
        return replace(self, geometry=shapely.transform(self.geometry, grid.from_slide)) if grid else self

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
        self.unused: set[str] = set()
        self._positions: dict[str, list[str]] = defaultdict(list)

    def add(self, outcome: str, where: BaseGeometry | None = None) -> None:
        """`outcome` completes the sentence "3 shapes ...". It begins with "left out" if they were."""
        self.counts[outcome] += 1
        positions = self._positions[outcome]
        if where is not None and not where.is_empty and len(positions) < MAX_REPORTED_POSITIONS:
            left, top, right, bottom = where.bounds
            positions.append(f"x {(left + right) / 2:.0f}, y {(top + bottom) / 2:.0f}")

    def add_unused(self, attributes: Mapping[str, Any], used: Container[str] = ()) -> None:
        """Name those of the attributes that have a value and are not `used`."""
        for name, value in attributes.items():
            if name not in used and value not in UNSET_VALUES:
                self.unused.add(name[:40])

    def merge(self, other: "ShapeReport") -> None:
        """Add what another report has counted."""
        self.counts += other.counts
        self.unused |= other.unused

    @property
    def left_out(self) -> int:
        return sum(count for outcome, count in self.counts.items() if outcome.startswith("left out"))

    def sentences(self) -> list[str]:
        sentences = self.remarks + [self._sentence(outcome) for outcome in self.counts]
        if self.unused:
            sentences.append(f"These attributes are not used: {listed(sorted(self.unused), MAX_REPORTED_ATTRIBUTES)}.")
        return sentences

    def _sentence(self, outcome: str) -> str:
        count = self.counts[outcome]
        positions = self._positions[outcome]
        sentence = f"{counted(count, 'shape')} {outcome}"
        if not positions:
            return f"{sentence}."
        ellipsis = "; ..." if count > len(positions) else ""
        return f"{sentence} (at {'; '.join(positions)}{ellipsis})."


def without_measurements(items: Iterable[AnnotationItem], report: ShapeReport) -> list[AnnotationItem]:
    """The items for a format in which distances and measuring regions would pass for annotations."""
    annotations = []
    for item in items:
        if item.is_measurement:
            report.add("left out, as only GeoJSON holds distances and measuring regions", item.geometry)
        else:
            annotations.append(item)
    return annotations


class CoordinateOrigin(Enum):
    """Where a format's coordinates begin."""

    SLIDE = auto()
    SCANNED_AREA = auto()
    GLASS_CENTRE = auto()
    SCANNED_TILE = auto()  # the corner of the first tile that has scanned pixels
    IMAGESCOPE_VIEW = auto()  # the slide's corner, but for scans that ImageScope turns
    FRACTIONS = auto()  # the slide's corner, and they count in its width and height


@dataclass
class AnnotationSet:
    """The annotations of one image, in the file's own coordinates.

    A file about many images names each `image`. One about a single image may have an `image_hint`, which renaming
    leaves out of date. `unread` lists the other files of the zip that it came in, as far as they were not read.
    """

    items: list[AnnotationItem] = field(default_factory=list)
    image: str = ""
    size: tuple[int, int] | None = None
    mpp: float | None = None
    origin: CoordinateOrigin = CoordinateOrigin.SLIDE
    report: ShapeReport = field(default_factory=ShapeReport)
    is_upright: bool = False  # whether its program turns a photograph by EXIF; a `size` can tell that too
    image_hint: str = ""
    unread: list[str] = field(default_factory=list)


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
    scanned_size: tuple[float, float] | None = None
    file_grid: FileGrid | None = None

    @property
    def scanned_area(self) -> shapely.Polygon:
        left, top = self.corner
        width, height = self.scanned_size or (self.width - left, self.height - top)
        return shapely.box(left, top, left + width, top + height)
