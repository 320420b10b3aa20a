"""What people's marks say about the objects on a slide. Points, boxes and outlines all serve."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.data import Dataset, Example, Mark
from training.methods.focal_stack.outlines import diameters
from training.methods.truth import counts_as_negative

# A click may land this far outside its object: some pixels, and a share of the diameter.
SLIP_PX, SLIP_SHARE = 7.0, 0.3
LEAST_OVERLAP, SAME_MARK = 0.2, 0.5
MOST_SHARED = 0.35  # of the smaller of two findings
PLAIN_REGIONS, MARKED_REGIONS = 8, 200
T = TypeVar("T")


class Pairs(NamedTuple):
    """Marks and outlines that may be the same object, by index, and how well each pair fits, from 0 to 1."""

    mark: Values
    outline: Values
    fit: Values

    def where(self, wanted: Values) -> "Pairs":
        return Pairs(self.mark[wanted], self.outline[wanted], self.fit[wanted])

    def one_to_one(self, merit: Values) -> dict[int, int]:
        """An outline for each mark that can have one, the pairs of most merit first."""
        chosen, taken, order = dict[int, int](), set[int](), np.argsort(-merit, kind="stable")
        for mark, outline in zip(self.mark[order].tolist(), self.outline[order].tolist(), strict=True):
            if mark not in chosen and outline not in taken:
                chosen[mark] = outline
                taken.add(outline)
        return chosen


def as_objects(geometries: Sequence[BaseGeometry]) -> Geometries:
    """A line stands for the object under its middle."""
    return np.array([each if each.area else each.centroid for each in geometries], object)


def overlaps(first: Geometries, second: Geometries) -> Values:
    """Intersection over union, pair by pair."""
    shared = shapely.area(shapely.intersection(first, second))
    return shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-9)


def offsets(first: Geometries, second: Geometries) -> Values:
    """Between their centres, in diameters of the second."""
    return shapely.distance(shapely.centroid(first), shapely.centroid(second)) / diameters(shapely.area(second))


def without_overlap(outlines: Geometries, merit: Values) -> Values:
    """The indices of the best, then of the best that shares little with it, and so on."""
    tree, area, kept = shapely.STRtree(outlines), shapely.area(outlines), []
    left = np.ones(len(outlines), bool)
    for index in np.argsort(-merit, kind="stable"):
        if left[index]:
            kept.append(index)
            left[index] = False
            near = tree.query(outlines[index])
            near = near[left[near]]
            shared = shapely.area(shapely.intersection(outlines[index], outlines[near]))
            left[near] = shared <= MOST_SHARED * np.minimum(area[index], area[near])
    return np.array(kept, int)


def pair_up(marks: Geometries, outlines: Geometries) -> Pairs:
    slip = SLIP_PX + SLIP_SHARE * diameters(shapely.area(outlines))
    outline, mark = shapely.STRtree(marks).query(outlines, "dwithin", slip)
    ours, theirs, fit = outlines[outline], marks[mark], np.zeros(len(mark))
    area = shapely.area(theirs)
    point = area == 0
    fit[point] = 1 - shapely.distance(theirs[point], ours[point]) / slip[outline[point]]
    boxed = area >= 0.99 * shapely.area(shapely.envelope(theirs))
    fit[~point] = overlaps(theirs[~point], np.where(boxed, shapely.envelope(ours), ours)[~point])
    return Pairs(mark, outline, fit).where(np.where(point, fit > 0, fit >= LEAST_OVERLAP))


def matches(marks: Geometries, findings: Geometries, first: Values | None = None) -> dict[int, int]:
    """A finding for each mark that has one: the nearest, or that with the highest value of `first`."""
    pairs = pair_up(marks, findings)
    closeness = pairs.fit - offsets(marks[pairs.mark], findings[pairs.outline]) / 2
    return pairs.one_to_one(closeness if first is None else first[pairs.outline] + closeness / 1000)


def best_outlines(marks: Geometries, outlines: Geometries, prominence: Values) -> tuple[dict[int, int], Values]:
    """The outline that each mark means, and which outlines hold several points.

    A point does not say how far its object reaches: it gets the most prominent outline that is about it alone.
    """
    pairs = pair_up(marks, outlines)
    point = shapely.area(marks[pairs.mark]) == 0
    several = np.bincount(pairs.outline[point & (pairs.fit > 0.8)], minlength=len(outlines)) > 1
    centred = np.exp(-2 * offsets(marks[pairs.mark], outlines[pairs.outline]) ** 2)
    merit = np.where(point, pairs.fit * centred * prominence[pairs.outline], pairs.fit)
    usable = ~several[pairs.outline]
    return pairs.where(usable).one_to_one(merit[usable]), several


class Known:
    """A slide's targets and other objects, and where there is known to be no further target."""

    def __init__(self, example: Example, data: Dataset) -> None:
        self.example, self.negative = example, counts_as_negative(example, data.targets)
        objects = _once_each([mark for mark in example.marks if mark.kind != "reviewed"], data)
        disputed = [len({name in data.targets for name in mark.tied}) > 1 for mark in objects]
        agreed = [mark for mark, split in zip(objects, disputed, strict=True) if not split]
        self.targets = [mark for mark in agreed if mark.name in data.targets]
        self.others = [mark for mark in agreed if mark.name not in data.targets]
        self.target_shapes, self.other_shapes = (
            as_objects([mark.geometry for mark in side]) for side in (self.targets, self.others)
        )
        self._disputed = as_objects([mark.geometry for mark, split in zip(objects, disputed, strict=True) if split])
        self._slide = example.image.grid().box
        regions = [mark.geometry for mark in example.marks if mark.kind == "reviewed"]
        self.reviewed = self._slide if self.negative else shapely.union_all(regions)
        shapely.prepare(self.reviewed)

    def covers(self, outlines: Geometries) -> Values:
        """Which of them people have had their say on, so that one that is no marked target is wrong."""
        middles = shapely.centroid(outlines)
        known = shapely.intersects(self.reviewed, middles)
        for shapes in (self.target_shapes, self.other_shapes):
            known[shapely.STRtree(shapes).query(middles, "intersects")[0]] = True
            pairs = pair_up(shapes, outlines)
            known[pairs.outline[(pairs.fit == 1) | (shapely.area(shapes[pairs.mark]) > 0)]] = True
        known[pair_up(self._disputed, outlines).outline] = False
        return known

    def is_complete(self) -> bool:
        return bool((self.reviewed & self._slide).area >= 0.99 * self._slide.area)

    def regions(self, grid: Window, size: int) -> list[Window]:
        """The squares of the grid with marked objects, and some that are only reviewed; a sample, if there are many."""
        middles = shapely.get_coordinates(shapely.centroid(np.r_[self.target_shapes, self.other_shapes]))
        places = np.clip(middles / grid.scale, 0, (grid.width - 1, grid.height - 1)) // size
        marked = {(int(column), int(row)) for column, row in places}
        near = () if self.reviewed.is_empty else grid.cells(size, self.reviewed.bounds)
        plain = [cell for cell in near if cell not in marked and self.reviewed.intersects(grid.cell(*cell, size).box)]
        cells = evenly(sorted(marked), MARKED_REGIONS) + evenly(plain, PLAIN_REGIONS)
        return [grid.cell(*cell, size) for cell in cells]


def evenly(items: Sequence[T], most: int) -> list[T]:
    return [items[index * len(items) // most] for index in range(most)] if len(items) > most else list(items)


def type_of(mark: Mark, data: Dataset) -> str | None:
    """Its class, unless that is yet to be given or agreed on."""
    return None if mark.tied or mark.name == data.provisional else mark.name


def within(geometries: Geometries, region: Window) -> Values:
    """Each object belongs to the one region that has its centre."""
    x, y = shapely.get_coordinates(shapely.centroid(geometries)).T
    x0, y0, x1, y1 = region.bounds
    return (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)


def _once_each(marks: list[Mark], data: Dataset) -> list[Mark]:
    """One cell may be marked on two planes, or by two people. Where those marks differ in class, it is tied."""
    if len({(mark.plane, mark.author, mark.kind) for mark in marks}) < 2:
        return marks
    marks = sorted(marks, key=lambda mark: -mark.geometry.area)
    shapes = as_objects([mark.geometry for mark in marks])
    repeats, repeated = defaultdict(list), set()
    for later, earlier, fit in zip(*pair_up(shapes, shapes), strict=True):
        one, other = marks[earlier], marks[later]
        nested = bool(shapes[earlier].area and not shapes[later].area)
        targets = (one.name in data.targets) + (other.name in data.targets)
        if targets == 2:
            apart = (one.plane, one.author, one.kind) != (other.plane, other.author, other.kind)
        else:  # a fungus may lie in debris, and one person may reject a poor outline to draw a better one
            apart = targets == 1 and one.author != other.author and not nested
        if earlier < later and apart and fit >= (1 if nested else SAME_MARK if shapes[later].area else 0):
            repeats[earlier].append(other)
            repeated.add(later)
    kept = (index for index in range(len(marks)) if index not in repeated)
    return [_as_one([marks[at], *repeats[at]], data) if at in repeats else marks[at] for at in kept]


def _as_one(marks: list[Mark], data: Dataset) -> Mark:
    said = dict.fromkeys(name for mark in marks for name in mark.tied or [mark.name])
    if data.provisional and sum(name in data.targets for name in said) > 1:
        said.pop(data.provisional, None)
    return replace(marks[0], name=next(iter(said)), tied=tuple(said) if len(said) > 1 else ())
