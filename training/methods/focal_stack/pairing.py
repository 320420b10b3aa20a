"""Matches the counter's outlines to people's marks, and suppresses outlines that overlap."""

from typing import NamedTuple

import numpy as np
import shapely

from training.methods.arrays import Geometries, Values
from training.methods.focal_stack.outlines import equivalent_diameters
from training.methods.sameness import SLIP_PX

SLIP_SHARE = 0.3  # of its diameter: how much farther than `SLIP_PX` a click may land outside an object
MIN_IOU = 0.2
MAX_SHARED_AREA = 0.35  # of the smaller of two findings


class Pairs(NamedTuple):
    """Marks and outlines that may be the same object, by index, and how well each pair fits, from 0 to 1."""

    mark: Values
    outline: Values
    fit: Values

    def where(self, selected: Values) -> "Pairs":
        return Pairs(self.mark[selected], self.outline[selected], self.fit[selected])

    def one_to_one(self, scores: Values) -> dict[int, int]:
        """A greedy matching of marks to outlines, which takes the pairs with the highest scores first."""
        outline_by_mark = dict[int, int]()
        taken = set[int]()
        order = np.argsort(-scores, kind="stable")
        for mark, outline in zip(self.mark[order].tolist(), self.outline[order].tolist(), strict=True):
            if mark not in outline_by_mark and outline not in taken:
                outline_by_mark[mark] = outline
                taken.add(outline)
        return outline_by_mark


def intersection_over_union(first: Geometries, second: Geometries) -> Values:
    shared = shapely.area(shapely.intersection(first, second))
    return shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-9)


def centre_offsets(first: Geometries, second: Geometries) -> Values:
    """The distance between the centres of each pair, in diameters of the second."""
    distances = shapely.distance(shapely.centroid(first), shapely.centroid(second))
    return distances / equivalent_diameters(shapely.area(second))


def suppress_overlaps(outlines: Geometries, scores: Values) -> Values:
    """Non-maximum suppression: the indices of the outlines that share little with a better one, the best first."""
    tree = shapely.STRtree(outlines)
    areas = shapely.area(outlines)
    remaining = np.ones(len(outlines), bool)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if not remaining[index]:
            continue
        kept.append(index)
        remaining[index] = False
        neighbours = tree.query(outlines[index])
        neighbours = neighbours[remaining[neighbours]]
        shared = shapely.area(shapely.intersection(outlines[index], outlines[neighbours]))
        remaining[neighbours] = shared <= MAX_SHARED_AREA * np.minimum(areas[index], areas[neighbours])
    return np.array(kept, int)


def find_pairs(marks: Geometries, outlines: Geometries) -> Pairs:
    """All pairs that may be one object. A point's fit goes by its distance, and that of other marks by their IoU."""
    tolerances = SLIP_PX + SLIP_SHARE * equivalent_diameters(shapely.area(outlines))
    outline_index, mark_index = shapely.STRtree(marks).query(outlines, "dwithin", tolerances)
    paired_outlines = outlines[outline_index]
    paired_marks = marks[mark_index]
    mark_areas = shapely.area(paired_marks)
    is_point = mark_areas == 0
    is_box = mark_areas >= 0.99 * shapely.area(shapely.envelope(paired_marks))

    fit = np.zeros(len(mark_index))
    distances = shapely.distance(paired_marks[is_point], paired_outlines[is_point])
    fit[is_point] = 1 - distances / tolerances[outline_index[is_point]]
    comparable = np.where(is_box, shapely.envelope(paired_outlines), paired_outlines)
    fit[~is_point] = intersection_over_union(paired_marks[~is_point], comparable[~is_point])
    close_enough = np.where(is_point, fit > 0, fit >= MIN_IOU)
    return Pairs(mark_index, outline_index, fit).where(close_enough)


def match_findings(marks: Geometries, findings: Geometries, scores: Values | None = None) -> dict[int, int]:
    """The finding of each mark that has one: the closest or, with `scores`, the one with the highest score."""
    pairs = find_pairs(marks, findings)
    closeness = pairs.fit - centre_offsets(marks[pairs.mark], findings[pairs.outline]) / 2
    if scores is None:
        return pairs.one_to_one(closeness)
    return pairs.one_to_one(scores[pairs.outline] + closeness / 1000)


def match_candidates(marks: Geometries, outlines: Geometries, prominence: Values) -> tuple[dict[int, int], Values]:
    """The outline that each mark stands for, and which outlines are clumps that hold several points.

    A point does not say how far its object reaches, so it gets the most prominent outline around it alone.
    """
    pairs = find_pairs(marks, outlines)
    is_point = shapely.area(marks[pairs.mark]) == 0
    points_inside = np.bincount(pairs.outline[is_point & (pairs.fit > 0.8)], minlength=len(outlines))
    is_clump = points_inside > 1
    centredness = np.exp(-2 * centre_offsets(marks[pairs.mark], outlines[pairs.outline]) ** 2)
    scores = np.where(is_point, pairs.fit * centredness * prominence[pairs.outline], pairs.fit)
    usable = ~is_clump[pairs.outline]
    return pairs.where(usable).one_to_one(scores[usable]), is_clump
