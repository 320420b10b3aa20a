"""When two marks or findings are the same object."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Geometries
from training.methods.data import Mark

# Overlaps, as shares of the smaller one's area.
SAME_OBJECT = 0.5
RELATED = 0.25
LARGEST_AROUND = 60  # a box or outline this many times an object's area is a region, and not that object
SLIP_PX = 7.0  # how far a click may miss
KINDS = ("outline", "box", "point", "line")  # those first that say most about an object's extent


def shared(one: BaseGeometry, other: BaseGeometry) -> float:
    """The share of the smaller one that lies in the other; for a point or a line, all of it or none."""
    if not one.intersects(other):
        return 0.0
    smaller = min(one.area, other.area)
    return (one & other).area / smaller if smaller else 1.0


def overlap(one: BaseGeometry, other: BaseGeometry) -> bool:
    """Whether they overlap enough for an answer about either to say much about the other."""
    return shared(one, other) >= RELATED


def _likeness(known: BaseGeometry, new: BaseGeometry) -> float:
    """Their shared area, or 0 if `known` is a whole region around `new`. From `SAME_OBJECT` up, they are one."""
    if 0 < LARGEST_AROUND * new.area < known.area:
        return 0.0
    return shared(known, new)


class Objects:
    """Shapes or findings of one slide, to ask which of them is the same object as another."""

    def __init__(self, geometries: Iterable[BaseGeometry]) -> None:
        self._tree = shapely.STRtree(list(geometries))
        self._points = shapely.STRtree(_only_points(self._tree.geometries))

    def touching(self, geometries: Geometries) -> set[int]:
        """The indices of the given geometries that touch any of these objects. Two points touch within a slip."""
        near_points, _ = self._points.query(_only_points(geometries), "dwithin", SLIP_PX)
        return {*self._tree.query(geometries, "intersects")[0].tolist(), *near_points.tolist()}

    def same_as(self, geometry: BaseGeometry) -> int | None:
        """The index of the object that is the same as this geometry, if there is one."""
        best_index = None
        best_likeness = SAME_OBJECT
        for index in self._tree.query(geometry, "intersects"):
            likeness = _likeness(self._tree.geometries[index], geometry)
            if likeness >= best_likeness:
                best_index = int(index)
                best_likeness = likeness
        if best_index is None and isinstance(geometry, shapely.Point):
            nearest = self._points.query_nearest(geometry, max_distance=SLIP_PX)
            return int(nearest[0]) if len(nearest) else None
        return best_index


def _only_points(geometries: Geometries) -> Geometries:
    """The others become None, which keeps the indices."""
    is_point = shapely.get_type_id(geometries) == shapely.GeometryType.POINT
    return np.where(is_point, geometries, np.array(None))


def as_objects(geometries: Sequence[BaseGeometry]) -> Geometries:
    """The geometries as an array, with each line replaced by the point at its middle."""
    shapes = np.array(geometries, object)
    return np.where(shapely.area(shapes) > 0, shapes, shapely.centroid(shapes))


def once_each(marks: Sequence[Mark], targets: Collection[str], provisional: str) -> list[Mark]:
    """One mark for each object. An object may be marked by two people, on two planes, or by an outline and a point.

    Marks of one kind by one person on one plane are different objects, however close.
    """
    sources = [(mark.kind, mark.drawn_by, mark.plane) for mark in marks]
    if len(set(sources)) < 2:
        return list(marks)
    groups = [[index] for index in range(len(marks))]  # for each mark, the indices of all marks of its object
    for first, second in _matching_pairs(marks, sources, targets):
        joined = sorted(groups[first] + groups[second])
        if len({sources[index] for index in joined}) == len(joined):
            for index in joined:
                groups[index] = joined
    merged = []
    for index, group in enumerate(groups):
        if index == group[0]:
            merged.append(_merge([marks[member] for member in group], targets, provisional))
    return merged


def _matching_pairs(
    marks: Sequence[Mark], sources: Sequence[object], targets: Collection[str]
) -> list[tuple[int, int]]:
    """The indices of marks from different sources that may be one object, the best match first."""
    shapes = as_objects([mark.geometry for mark in marks])
    close_pairs = shapely.STRtree(shapes).query(shapes, "dwithin", SLIP_PX).T.tolist()
    scores = {}
    for first, second in close_pairs:
        if first < second and sources[first] != sources[second]:
            score = _match_score(marks[first], marks[second], targets)
            if score >= SAME_OBJECT:
                scores[first, second] = score
    return sorted(scores, key=lambda pair: -scores[pair])


def _match_score(one: Mark, other: Mark, targets: Collection[str]) -> float:
    """From `SAME_OBJECT` up, the two marks are of one object."""
    smaller, larger = sorted(as_objects([one.geometry, other.geometry]), key=lambda shape: shape.area)
    # A fungus may lie in debris, and one person may reject a poor outline to draw a better one.
    agree = one.name == other.name or (one.name in targets and other.name in targets)
    if not agree and one.author == other.author:
        return 0.0
    if not larger.area:
        return 1 - (1 - SAME_OBJECT) * larger.distance(smaller) / SLIP_PX
    if agree:
        return _likeness(larger, smaller)
    return (larger & smaller).area / (larger | smaller).area


def _merge(marks: list[Mark], targets: Collection[str], provisional: str) -> Mark:
    """One mark for all. Where they differ in class it is tied, unless one merely leaves open which target it is."""
    if len(marks) == 1:
        return marks[0]
    given_names: list[str | None] = []
    for mark in marks:
        given_names += mark.tied or [mark.name]
    names = list(dict.fromkeys(given_names))
    target_count = sum(name in targets for name in names)
    if provisional and provisional in names and target_count > 1:
        names.remove(provisional)
    best_shape = min(marks, key=lambda mark: (KINDS.index(mark.kind), -mark.geometry.area))
    named = next((mark for mark in (best_shape, *marks) if mark.name in names), best_shape)
    tied = tuple(names) if len(names) > 1 else ()
    return replace(named, kind=best_shape.kind, geometry=best_shape.geometry, tied=tied)
