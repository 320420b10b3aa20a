"""Agreement between people who mark objects, such as cells, with points, boxes or outlines.

Two people's marks are matched one to one. With each object weighing 1, the tally of outlines then serves here too: its
Dice is the F1 score, and its majority and STAPLE decide each object.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.stats.matching import Indices, best_matching
from coverslip.stats.outlines import NOTHING, UNDECIDED, DisputedRegion, Labels, Outline, Tally

Geometries = NDArray[np.object_]

MIN_IOU = 0.2
SLIP_SHARE = 0.5  # of the reach: how far outside a box or outline a point may lie


@dataclass(frozen=True)
class Matches:
    """The indices of two people's marks of the same objects, and how far apart each two are, from 0 to 1."""

    first: Indices
    second: Indices
    costs: NDArray[np.float64]


def match_marks(first: Geometries, second: Geometries, reach: float) -> Matches:
    """Match marks whatever their class. Two points may be one object within `reach`, and two areas from `MIN_IOU`."""
    first_indices, second_indices = shapely.STRtree(second).query(first, "dwithin", reach)
    costs = _costs(first[first_indices], second[second_indices], reach)
    possible = np.flatnonzero(costs <= 1)
    chosen = possible[best_matching(first_indices[possible], second_indices[possible], costs[possible])]
    return Matches(first_indices[chosen], second_indices[chosen], costs[chosen])


def _costs(one: Geometries, other: Geometries, reach: float) -> NDArray[np.float64]:
    """Above 1, the two are different objects."""
    areas = np.stack([shapely.area(one), shapely.area(other)])
    area_count = (areas > 0).sum(axis=0)
    centre_distances = shapely.distance(shapely.centroid(one), shapely.centroid(other))
    costs = centre_distances / reach

    mixed = area_count == 1
    is_near = shapely.distance(one[mixed], other[mixed]) <= SLIP_SHARE * reach
    costs[mixed] = np.where(is_near, centre_distances[mixed] / (centre_distances[mixed] + reach), np.inf)

    both = area_count == 2
    costs[both] = (1 - _overlap(one[both], other[both])) / (1 - MIN_IOU)
    return costs


def _overlap(one: Geometries, other: Geometries) -> NDArray[np.float64]:
    """Intersection over union. An outline is compared with a box by its own box, as a thin rod fills little of it."""
    has_box = is_box(one) | is_box(other)
    one = np.where(has_box, shapely.envelope(one), one)
    other = np.where(has_box, shapely.envelope(other), other)
    shared = shapely.area(shapely.intersection(one, other))
    return shared / (shapely.area(one) + shapely.area(other) - shared)


def is_box(geometries: Geometries) -> NDArray[np.bool_]:
    areas = shapely.area(geometries)
    return (areas > 0) & np.isclose(areas, shapely.area(shapely.envelope(geometries)))


class MarkComparison:
    """Several people's marks, each with a positive label. Those whose centre lies outside `within` are left out."""

    def __init__(self, people: Sequence[Sequence[Outline]], within: BaseGeometry, reach: float) -> None:
        self._reach = reach
        self._geometries: list[Geometries] = []
        self._labels: list[Labels] = []
        for marks in people:
            geometries = np.array([geometry for geometry, _ in marks], object)
            labels = np.array([label for _, label in marks], np.int64)
            inside = shapely.intersects(within, shapely.centroid(geometries))
            self._geometries.append(geometries[inside])
            self._labels.append(labels[inside])
        self._matches = {}
        for a, b in combinations(range(len(people)), 2):
            self._matches[a, b] = match_marks(self._geometries[a], self._geometries[b], reach)
        self._objects = self._group_into_objects()
        self._votes = np.full((len(self._objects), len(people)), NOTHING)
        for row, marks_by_person in enumerate(self._objects):
            for person, index in marks_by_person.items():
                self._votes[row, person] = self._labels[person][index]
        self.tally, self._combination = _count(self._votes)

    def pair_tallies(self) -> list[Tally]:
        """For each two people, in the order of `combinations`, the tally of their own matching."""
        tallies = []
        for (a, b), matches in self._matches.items():
            answers_of_b = np.full(len(self._labels[a]), NOTHING)
            answers_of_b[matches.first] = self._labels[b][matches.second]
            only_by_b = np.delete(self._labels[b], matches.second)
            first_column = np.concatenate([self._labels[a], np.full(len(only_by_b), NOTHING)])
            second_column = np.concatenate([answers_of_b, only_by_b])
            tally, _ = _count(np.column_stack([first_column, second_column]))
            tallies.append(tally)
        return tallies

    def outlines(self, decided: Labels) -> list[Outline]:
        """For a consensus such as `tally.majority()`: one mark for each object, or an area around an UNDECIDED one."""
        outlines = []
        for row, label in enumerate(decided[self._combination].tolist()):
            if label == UNDECIDED:
                outlines.append((self._surroundings(row), label))
            elif label != NOTHING:
                outlines.append((self._typical_mark(row), label))
        return outlines

    def differences(self) -> list[DisputedRegion]:
        disputed = np.flatnonzero(np.ptp(self._votes, axis=1) > 0).tolist()
        return [DisputedRegion(self._surroundings(row), self._votes[row].tolist()) for row in disputed]

    def _group_into_objects(self) -> list[dict[int, int]]:
        """Each object's marks, by person. The closest matches are joined first, and nobody marks an object twice."""
        links = []
        for (a, b), matches in self._matches.items():
            for first, second, cost in zip(matches.first.tolist(), matches.second.tolist(), matches.costs, strict=True):
                links.append((cost, a, first, b, second))
        object_of = []
        for person, labels in enumerate(self._labels):
            object_of.append([{person: index} for index in range(len(labels))])
        for _, a, first, b, second in sorted(links):
            one = object_of[a][first]
            other = object_of[b][second]
            if one.keys().isdisjoint(other):
                one.update(other)
                for person, index in other.items():
                    object_of[person][index] = one
        objects = []
        for person, of_person in enumerate(object_of):
            objects += [marks for marks in of_person if min(marks) == person]
        return objects

    def _marks_of(self, row: int) -> Geometries:
        return np.array([self._geometries[person][index] for person, index in self._objects[row].items()], object)

    def _surroundings(self, row: int) -> BaseGeometry:
        marks = self._marks_of(row)
        areas = np.where(shapely.area(marks) > 0, marks, shapely.buffer(marks, self._reach, quad_segs=4))
        return shapely.GeometryCollection(list(areas)).convex_hull

    def _typical_mark(self, row: int) -> BaseGeometry:
        """The mark nearest to the middle of all, among those that say most: outlines, else boxes, else points."""
        marks = self._marks_of(row)
        centres = shapely.get_coordinates(shapely.centroid(marks))
        distances = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
        return marks[np.lexsort((distances, is_box(marks), shapely.area(marks) == 0))[0]]


def _count(votes: Labels) -> tuple[Tally, Indices]:
    """The tally of objects with these votes, and each object's row in it."""
    distinct, rows, counts = np.unique(votes, axis=0, return_inverse=True, return_counts=True)
    return Tally(distinct, counts.astype(float)), rows
