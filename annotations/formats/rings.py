"""Converts lists of vertices to geometry and back."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy
import shapely
import shapely.affinity
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.errors import CoverslipError

Vertices = NDArray[np.float64]
Position = tuple[float, ...]
MAX_COORDINATE = 1e9
# With 128 vertices a circle has 99.96% of its area.
UNIT_CIRCLE = shapely.Point(0, 0).buffer(1, quad_segs=32)


def parse_vertices(values: Any) -> Vertices:
    """Rows of x and y, from rows that may hold more."""
    try:
        rows = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise CoverslipError("its coordinates are not pairs of numbers") from error
    if not rows.size:
        return np.empty((0, 2))
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise CoverslipError("its coordinates are not pairs of numbers")
    vertices = rows[:, :2]
    if not np.abs(vertices).max() < MAX_COORDINATE:  # which refuses NaN too
        raise CoverslipError("it has coordinates that are no positions on a slide")
    return vertices


def parse_columns(xs: Any, ys: Any) -> Vertices:
    """Rows of x and y, from a list of each."""
    if not isinstance(xs, list) or not isinstance(ys, list) or len(xs) != len(ys):
        raise CoverslipError("its coordinates are not pairs of numbers")
    return parse_vertices(list(zip(xs, ys, strict=True)))


def polygon(shell: Vertices, *holes: Vertices) -> shapely.Polygon:
    """Too few vertices make one without area, which is reported when it is repaired."""
    if not len(shell):
        return shapely.Polygon()
    inner = [shapely.linearrings(_pad_to(4, hole)) for hole in holes if len(hole)]
    return shapely.polygons(_pad_to(4, shell), inner or None)  # type: ignore[return-value, arg-type]


def line(vertices: Vertices) -> shapely.LineString:
    if not len(vertices):
        return shapely.LineString()
    return shapely.LineString(_pad_to(2, vertices))


def points(vertices: Vertices) -> list[shapely.Point]:
    return list(shapely.points(vertices))  # type: ignore[arg-type]


def box(corners: Vertices) -> shapely.Polygon:
    return shapely.box(*corners.min(axis=0), *corners.max(axis=0))


def ellipse(corners: Vertices) -> shapely.Polygon:
    """The ellipse that fills the box between two corners."""
    radius_x, radius_y = np.ptp(corners, axis=0) / 2
    centre_x, centre_y = corners.mean(axis=0)
    return shapely.affinity.affine_transform(UNIT_CIRCLE, [radius_x, 0, 0, radius_y, centre_x, centre_y])


def corners_around(x: Any, y: Any, radius_x: Any, radius_y: Any) -> Vertices:
    """Two opposite corners of the box with this centre, which reaches so far to each side."""
    centre, radii = parse_vertices([[x, y], [radius_x, radius_y]])
    return np.array([centre - radii, centre + radii])


def rotated(shape: shapely.Polygon, angle: Any, *, in_radians: bool) -> shapely.Polygon:
    """Turned about its middle: clockwise on the screen, where y runs down."""
    if angle in (None, "", 0):
        return shape
    try:
        [[turn, _]] = parse_vertices([[angle, 0]])
    except CoverslipError as error:
        raise CoverslipError(f"its rotation '{str(angle)[:30]}' is not a number") from error
    return shapely.affinity.rotate(shape, turn, use_radians=in_radians)


def merge_parts(parts: list[shapely.Polygon]) -> BaseGeometry:
    """One object of parts that may overlap. One that crosses itself is left as it is, so its repair is reported."""
    if len(parts) == 1:
        return parts[0]
    multi_polygon = shapely.MultiPolygon(parts)
    parts_overlap = not multi_polygon.is_valid and shapely.is_valid(parts).all()
    return shapely.union_all(parts) if parts_overlap else multi_polygon


def _pad_to(count: int, vertices: Vertices) -> Vertices:
    """Repeat the last vertex until there are at least `count`."""
    if len(vertices) >= count:
        return vertices
    return np.pad(vertices, ((0, count - len(vertices)), (0, 0)), "edge")


def bridge_holes(area: shapely.Polygon) -> Vertices:
    """One open ring, for formats without holes: it reaches each hole by a cut of no width, so it fills the same."""
    if not area.interiors:
        return _open_ring(area)
    shell, *holes = map(_open_ring, shapely.get_rings(shapely.orient_polygons(area)))
    tree = scipy.spatial.KDTree(shell)
    detours: dict[int, list[Vertices]] = defaultdict(list)
    for hole in holes:
        distances, nearest = tree.query(hole)
        hole_index = distances.argmin()
        shell_index = nearest[hole_index]
        # Once around the hole, and back to the shell.
        detours[shell_index] += [hole[hole_index:], hole[: hole_index + 1], shell[[shell_index]]]
    pieces = []
    for index in range(len(shell)):
        pieces.append(shell[index : index + 1])
        pieces += detours[index]
    return np.concatenate(pieces)


def _open_ring(ring: shapely.Polygon | shapely.LinearRing) -> Vertices:
    return shapely.get_coordinates(ring)[:-1]


def unbridge_holes(ring: Vertices) -> shapely.Polygon:
    """The polygon of one ring, with the holes that `bridge_holes` has cut through to."""
    as_drawn = polygon(ring)
    if as_drawn.is_valid:
        return as_drawn
    shell, loops = _split_at_bridges(ring)
    holes = [loop for loop in loops if _signed_area(loop)]
    run_against_shell = all(_signed_area(hole) * _signed_area(shell) < 0 for hole in holes)
    if holes and run_against_shell:
        return polygon(shell, *holes)
    return as_drawn


def _split_at_bridges(ring: Vertices) -> tuple[Vertices, list[Vertices]]:
    """The ring without its loops, and the loops: the stretches that it enters and leaves by the same edge."""
    start, *rest = map(tuple, ring.tolist())
    path: list[Position] = [start]
    edge_end_index: dict[tuple[Position, Position], int] = {}
    loops = []
    for vertex in [*rest, start]:
        previous = path[-1]
        loop_start = edge_end_index.pop((vertex, previous), 0)
        goes_back = loop_start > 0 and path[loop_start - 1 : loop_start + 1] == [vertex, previous]
        if goes_back:
            loops.append(np.array(path[loop_start:]))
            del path[loop_start:]
        elif vertex != previous:
            edge_end_index[previous, vertex] = len(path)
            path.append(vertex)
    return np.array(path), loops


def _signed_area(ring: Vertices) -> float:
    x, y = (ring - ring[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
