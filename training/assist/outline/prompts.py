"""What a person tells the tool about an object. All coordinates are level-0 pixels."""

from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Bounds


@dataclass(frozen=True)
class Click:
    x: float
    y: float
    inside: bool = True

    @property
    def point(self) -> shapely.Point:
        return shapely.Point(self.x, self.y)


@dataclass(frozen=True)
class Prompt:
    """It has a box, or at least one click inside the object. The clicks are in the order in which they were made."""

    clicks: tuple[Click, ...] = ()
    box: Bounds | None = None

    @property
    def bounds(self) -> Bounds:
        marks: list[BaseGeometry] = [click.point for click in self.clicks]
        if self.box:
            marks.append(shapely.box(*self.box))
        return shapely.GeometryCollection(marks).bounds

    @property
    def inside(self) -> list[shapely.Point]:
        return [click.point for click in self.clicks if click.inside]

    @property
    def outside(self) -> list[shapely.Point]:
        return [click.point for click in self.clicks if not click.inside]

    @property
    def first(self) -> "Prompt":
        """The gesture that began the outline: the box, or the first click inside."""
        if self.box:
            return Prompt(box=self.box)
        return Prompt((next(click for click in self.clicks if click.inside),))

    @property
    def corrections(self) -> list["Prompt"]:
        """The prompt as it stood after each further click."""
        first = self.first.clicks
        further = tuple(click for click in self.clicks if click not in first)
        return [Prompt(first + further[:count], self.box) for count in range(1, len(further) + 1)]
