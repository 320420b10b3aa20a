"""Between lists of vertices and geometry."""

from collections import defaultdict
from typing import Any

import numpy as np
import scipy
import shapely
import shapely.affinity
from numpy.typing import NDArray

from coverslip.errors import CoverslipError

Vertices = NDArray[np.float64]
FARTHEST = 1e9
# With 128 vertices a circle has 99.96% of its area.
UNIT_CIRCLE = shapely.Point(0, 0).buffer(1, quad_segs=32)


def vertices_of(values: Any) -> Vertices:
    """Rows of x and y, from rows that may hold more."""
    try:
        rows = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise CoverslipError("its coordinates are not pairs of numbers") from error
    if not rows.size:
        return np.empty((0, 2))
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise CoverslipError("its coordinates are not pairs of numbers")
    if not np.abs(rows := rows[:, :2]).max() < FARTHEST:
        raise CoverslipError("it has coordinates that are no positions on a slide")
    return rows


def polygon(shell: Vertices, *holes: Vertices) -> shapely.Polygon:
    """Too few vertices make one without area, which is reported when it is repaired."""
    if not len(shell):
        return shapely.Polygon()
    inner = [shapely.linearrings(_at_least(4, hole)) for hole in holes if len(hole)]
    return shapely.polygons(_at_least(4, shell), inner or None)  # type: ignore[return-value, arg-type]


def line(vertices: Vertices) -> shapely.LineString:
    return shapely.LineString(_at_least(2, vertices) if len(vertices) else None)


def points(vertices: Vertices) -> list[shapely.Point]:
    return list(shapely.points(vertices))  # type: ignore[arg-type]


def box(corners: Vertices) -> shapely.Polygon:
    return shapely.box(*corners.min(axis=0), *corners.max(axis=0))


def ellipse(corners: Vertices) -> shapely.Polygon:
    (across, down), (x, y) = np.ptp(corners, axis=0) / 2, corners.mean(axis=0)
    return shapely.affinity.affine_transform(UNIT_CIRCLE, [across, 0, 0, down, x, y])


def _at_least(count: int, vertices: Vertices) -> Vertices:
    return vertices if len(vertices) >= count else np.pad(vertices, ((0, count - len(vertices)), (0, 0)), "edge")


def bridged(area: shapely.Polygon) -> Vertices:
    """One open ring, for formats without holes: it reaches each hole by a cut of no width, so it fills the same."""
    if not area.interiors:
        return shapely.get_coordinates(area)[:-1]
    shell, *holes = (shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.orient_polygons(area)))
    tree, detours = scipy.spatial.KDTree(shell), defaultdict[int, list[Vertices]](list)
    for hole in holes:
        distances, nearest = tree.query(hole)
        start = distances.argmin()
        detours[nearest[start]] += [hole[start:], hole[: start + 1], shell[nearest[start]][None]]
    return np.concatenate([part for index, vertex in enumerate(shell) for part in (vertex[None], *detours[index])])


def unbridged(ring: Vertices) -> shapely.Polygon:
    """The polygon of one ring, with the holes that `bridged` has cut through to."""
    whole = polygon(ring)
    if whole.is_valid:
        return whole
    path: list[tuple[float, ...]] = []
    crossed: dict[tuple[tuple[float, ...], ...], int] = {}
    loops = []
    for vertex in map(tuple, [*ring.tolist(), ring[0].tolist()]):
        far = crossed.pop((vertex, path[-1]), 0) if path else 0
        if far and path[far - 1 : far + 1] == [vertex, path[-1]]:  # back over the edge that led here
            loops.append(np.array(path[far:]))
            del path[far:]
        elif not path or vertex != path[-1]:
            if path:
                crossed[path[-1], vertex] = len(path)
            path.append(vertex)
    shell = np.array(path)
    holes = [loop for loop in loops if _signed_area(loop)]
    if holes and all(_signed_area(hole) * _signed_area(shell) < 0 for hole in holes):
        return polygon(shell, *holes)
    return whole


def _signed_area(ring: Vertices) -> float:
    x, y = (ring - ring[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
