"""The outlines of objects: each pixel that is inside one goes to the centre that it points to."""

import contourpy
import cv2
import numpy as np
import shapely

from training.methods.arrays import Geometries, Plane, Values
from training.methods.cells.peaks import Peaks
from training.methods.cells.recipes import INSIDE, OFFSET, UNIT_PX

LEVEL = 0.5
# A pixel must point this close to a centre, as a share of that object's longer side.
MISS_SHARE = 0.6
MIN_AREA_PX = 4
SIMPLIFY_PX = 0.3
ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)


def trace_outlines(planes: Plane, peaks: Peaks) -> Geometries:
    """A polygon for each peak, in the planes' pixels. One that got no pixels is an ellipse in its box."""
    owners = _assign_pixels(planes, peaks)
    traced, traced_owners = _trace(planes[INSIDE], owners)
    areas = shapely.area(traced)
    by_size = np.argsort(areas, kind="stable")
    by_size = by_size[(areas[by_size] >= MIN_AREA_PX) & (traced_owners[by_size] >= 0)]
    outlines = np.full(len(peaks.centres), None, object)
    outlines[traced_owners[by_size]] = traced[by_size]  # the largest piece of each is written last
    outlines = shapely.simplify(outlines, SIMPLIFY_PX, preserve_topology=False)
    is_unusable = ~shapely.is_valid(outlines) | shapely.is_empty(outlines)
    is_unusable |= shapely.get_type_id(outlines) != shapely.GeometryType.POLYGON
    outlines[is_unusable] = _ellipses(peaks[is_unusable])
    return outlines


def _assign_pixels(planes: Plane, peaks: Peaks) -> Values:
    """The index of each pixel's peak, or -1."""
    _, height, width = planes.shape
    last_pixel = (width - 1, height - 1)
    seed_columns, seed_rows = peaks.centres.round().astype(int).clip(0, last_pixel).T
    not_seeds = np.ones((height, width), np.uint8)
    not_seeds[seed_rows, seed_columns] = 0
    misses, nearest = cv2.distanceTransformWithLabels(not_seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    nearest = np.asarray(nearest, np.int32)
    peak_by_label = np.zeros(len(seed_rows) + 1, np.int32)
    peak_by_label[nearest[seed_rows, seed_columns]] = np.arange(len(seed_rows))

    rows, columns = np.nonzero(planes[INSIDE] > LEVEL)
    aims = np.column_stack([columns, rows]) + UNIT_PX * planes[OFFSET, rows, columns].T
    aim_columns, aim_rows = aims.round().astype(int).clip(0, last_pixel).T
    chosen = peak_by_label[nearest[aim_rows, aim_columns]]
    is_close = misses[aim_rows, aim_columns] <= MISS_SHARE * peaks.sides.max(axis=1)[chosen]
    owners = np.full((height, width), -1, np.int32)
    owners[rows[is_close], columns[is_close]] = chosen[is_close]
    return owners


def _trace(inside: Plane, owners: Values) -> tuple[Geometries, Values]:
    """All pieces in one pass, and the owner of each. Between two objects, a line of pixels is just below the level."""
    owners = np.pad(owners, 1, constant_values=-1)
    values = np.pad(inside, 1)
    here = owners[1:-1, 1:-1]
    is_border = np.zeros(owners.shape, bool)
    for neighbour in (owners[1:-1, 2:], owners[2:, :-2], owners[2:, 1:-1], owners[2:, 2:]):
        is_border[1:-1, 1:-1] |= (neighbour != here) & (neighbour >= 0) & (here >= 0)
    owners[is_border] = -1
    values = np.where(owners < 0, np.minimum(values, LEVEL - 0.01), values)
    generator = contourpy.contour_generator(z=values, line_type=contourpy.LineType.ChunkCombinedOffset)
    (points,), (starts,) = generator.lines(LEVEL)  # type: ignore[misc]
    if points is None or starts is None:
        return np.empty(0, object), np.empty(0, int)
    starts = starts.astype(int)
    rings = shapely.linearrings(points - 1, indices=np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
    # Each vertex lies between a pixel of its piece and one of no piece.
    low_columns, low_rows = np.floor(points[starts[:-1]] + 1e-9).astype(int).T
    high_columns, high_rows = np.ceil(points[starts[:-1]] - 1e-9).astype(int).T
    ring_owners = np.maximum(owners[low_rows, low_columns], owners[high_rows, high_columns])
    return np.asarray(shapely.polygons(rings)), ring_owners


def _ellipses(peaks: Peaks) -> Geometries:
    circle = np.column_stack([np.cos(ELLIPSE_ANGLES), np.sin(ELLIPSE_ANGLES)])
    return np.asarray(shapely.polygons(peaks.centres[:, None] + circle * peaks.sides[:, None] / 2))
