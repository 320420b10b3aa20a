"""The area, length and width of single objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Geometries

Lengths = NDArray[np.float64]
# An outline is a bent rod if it fills less than this share of its convex hull, and is so many times as long as wide.
BENT_SOLIDITY = 0.9
ROD_ASPECT = 3.0
STAIR_PX = 1.0  # the steps of a traced outline would add up to a quarter to its perimeter


class Sizes(NamedTuple):
    """NaN where a size is undefined: all three for a point, and area and width for a line."""

    area: Lengths
    length: Lengths
    width: Lengths

    def scaled(self, mpp: float | None) -> "Sizes":
        """In µm² and µm, if the pixel size is known."""
        return Sizes(self.area * mpp**2, self.length * mpp, self.width * mpp) if mpp else self

    def rows(self) -> list[list[float | None]]:
        """Area, length and width of each object, rounded, and None where undefined."""
        table = np.stack(self, axis=1).round(3)
        return np.where(np.isnan(table), np.array(None), table).tolist()


def object_sizes(geometries: Geometries | Sequence[BaseGeometry]) -> Sizes:
    """In pixels. Length and width are the sides of the smallest rectangle around an object, turned as need be.

    A bent or branched rod has the length and width of the straight rod with round ends that has its area and perimeter.
    """
    shapes = np.array(geometries, object)
    area = shapely.area(shapes)
    has_area = area > 0
    length = np.where(shapely.get_dimensions(shapes) == 1, shapely.length(shapes), np.nan)
    width = np.full(len(shapes), np.nan)
    length[has_area], width[has_area] = _length_and_width(shapes[has_area])
    return Sizes(np.where(has_area, area, np.nan), length, width)


def _length_and_width(outlines: Geometries) -> tuple[Lengths, Lengths]:
    hulls = shapely.convex_hull(outlines)
    length, width = _rectangle_sides(hulls)
    is_single = shapely.get_type_id(outlines) == shapely.GeometryType.POLYGON
    is_hollow = shapely.area(outlines) < BENT_SOLIDITY * shapely.area(hulls)
    candidates = np.flatnonzero(is_single & is_hollow)
    # Without its hole, a ring is as long as its diameter.
    filled = np.asarray(shapely.polygons(shapely.get_exterior_ring(outlines[candidates])))
    rod_length, rod_width = _rod_sides(filled)
    is_bent = shapely.area(filled) < BENT_SOLIDITY * shapely.area(hulls[candidates])
    is_rod = is_bent & (rod_length >= ROD_ASPECT * rod_width)
    length[candidates[is_rod]] = rod_length[is_rod]
    width[candidates[is_rod]] = rod_width[is_rod]
    return length, width


def _rectangle_sides(hulls: Geometries) -> tuple[Lengths, Lengths]:
    rectangles = shapely.oriented_envelope(hulls)
    half_perimeter = shapely.length(rectangles) / 2
    difference = np.sqrt(np.maximum(half_perimeter**2 - 4 * shapely.area(rectangles), 0))
    return (half_perimeter + difference) / 2, (half_perimeter - difference) / 2


def _rod_sides(outlines: Geometries) -> tuple[Lengths, Lengths]:
    """A rod whose straight part is s long and w wide has the area sw + πw²/4 and the perimeter 2s + πw."""
    perimeter = shapely.length(shapely.simplify(outlines, STAIR_PX))
    twice_straight = np.sqrt(np.maximum(perimeter**2 - 4 * np.pi * shapely.area(outlines), 0))
    width = (perimeter - twice_straight) / np.pi
    return twice_straight / 2 + width, width
