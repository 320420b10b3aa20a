"""When two marks or findings are the same object."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Geometries
from training.methods.data import Mark

SAME_OBJECT, RELATED = 0.5, 0.25  # of the smaller one's area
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
    """Enough for an answer about either to say much about the other."""
    return shared(one, other) >= RELATED


def _likeness(known: BaseGeometry, new: BaseGeometry) -> float:
    """From `SAME_OBJECT` up, they are one. A `new` object is not the region that is `known` around it."""
    return 0.0 if 0 < LARGEST_AROUND * new.area < known.area else shared(known, new)


class Objects:
    """Shapes or findings of one slide, to ask which of them is the same object as another."""

    def __init__(self, geometries: Iterable[BaseGeometry]) -> None:
        self._tree = shapely.STRtree(list(geometries))

    def touching(self, geometries: Geometries) -> set[int]:
        """The places of those that meet any."""
        return set(self._tree.query(geometries, "intersects")[0].tolist())

    def same_as(self, geometry: BaseGeometry) -> int | None:
        best, most = None, SAME_OBJECT
        for index in self._tree.query(geometry, "intersects"):
            if (share := _likeness(self._tree.geometries[index], geometry)) >= most:
                best, most = int(index), share
        return best


def as_objects(geometries: Sequence[BaseGeometry]) -> Geometries:
    """A line stands for the object under its middle."""
    shapes = np.array(geometries, object)
    return np.where(shapely.area(shapes) > 0, shapes, shapely.centroid(shapes))


def once_each(marks: Sequence[Mark], targets: Collection[str], provisional: str) -> list[Mark]:
    """One object may be marked by two people, on two planes, or by both an outline and a point.

    Marks of one kind by one person on one plane are different objects, however close.
    """
    sources = [(mark.kind, mark.drawn_by, mark.plane) for mark in marks]
    if len(set(sources)) < 2:
        return list(marks)
    shapes = as_objects([mark.geometry for mark in marks])
    near = shapely.STRtree(shapes).query(shapes, "dwithin", SLIP_PX).T.tolist()
    fits = {(a, b): _fit(marks[a], marks[b], targets) for a, b in near if a < b and sources[a] != sources[b]}
    groups = [[at] for at in range(len(marks))]
    for a, b in sorted((pair for pair, fit in fits.items() if fit >= SAME_OBJECT), key=lambda pair: -fits[pair]):
        both = sorted(groups[a] + groups[b])
        if len({sources[at] for at in both}) == len(both):
            for at in both:
                groups[at] = both
    firsts = (group for at, group in enumerate(groups) if at == group[0])
    return [_as_one([marks[at] for at in group], targets, provisional) for group in firsts]


def _fit(one: Mark, other: Mark, targets: Collection[str]) -> float:
    smaller, larger = sorted(as_objects([one.geometry, other.geometry]), key=lambda shape: shape.area)
    # A fungus may lie in debris, and one person may reject a poor outline to draw a better one.
    agree = one.name == other.name or (one.name in targets and other.name in targets)
    if not agree and one.author == other.author:
        return 0.0
    if not larger.area:
        return 1 - (1 - SAME_OBJECT) * larger.distance(smaller) / SLIP_PX
    return _likeness(larger, smaller) if agree else (larger & smaller).area / (larger | smaller).area


def _as_one(marks: list[Mark], targets: Collection[str], provisional: str) -> Mark:
    """Where they differ in class it is tied, unless one merely leaves open which target it is."""
    if len(marks) == 1:
        return marks[0]
    said = dict.fromkeys(name for mark in marks for name in mark.tied or [mark.name])
    if provisional and sum(name in targets for name in said) > 1:
        said.pop(provisional, None)
    best = min(marks, key=lambda mark: (KINDS.index(mark.kind), -mark.geometry.area))
    named = next((mark for mark in (best, *marks) if mark.name in said), best)
    return replace(named, kind=best.kind, geometry=best.geometry, tied=tuple(said) if len(said) > 1 else ())
