"""Which of the counter's outlines stand for which marks, and which for each other."""

from typing import NamedTuple

import numpy as np
import shapely

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Geometries, Values
from training.methods.focal_stack.outlines import diameters
from training.methods.sameness import SLIP_PX

SLIP_SHARE = 0.3  # of its diameter: how much farther than `SLIP_PX` a click may land outside an object
LEAST_OVERLAP = 0.2
MOST_SHARED = 0.35  # of the smaller of two findings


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


def within(geometries: Geometries, region: Window) -> Values:
    """Each object belongs to the one region that has its centre."""
    x, y = shapely.get_coordinates(shapely.centroid(geometries)).T
    x0, y0, x1, y1 = region.bounds
    return (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
