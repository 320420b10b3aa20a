"""Agreement between people's outlines of one picture: Dice, where they differ, and majority or STAPLE consensus.

All boundaries together cut the picture into faces, on each of which every person says one thing. Weighing the faces by
their area gives what counting pixels would, exactly, at a cost that follows the vertices and not the picture's size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.stats.estimates import Estimate, pooled_ratio

NOTHING = 0
UNDECIDED = -1
Labels = NDArray[np.int64]
Outline = tuple[BaseGeometry, int]

# With two people, "she misses things" and "he sees too much" explain the same votes equally well.
STAPLE_MIN_PEOPLE = 3
STAPLE_STEPS = 10_000
STAPLE_TOLERANCE = 1e-9
STAPLE_TIE = 1e-6
# Where two outlines cross, rounding leaves specks that nobody drew.
SPECK_PX2 = 0.01


@dataclass(frozen=True)
class Tally:
    """How much area got each combination of votes. `votes` has a column for each person: a class, or NOTHING."""

    votes: Labels
    areas: NDArray[np.float64]

    def overlap(self, first: int, second: int, label: int | None) -> tuple[float, float]:
        """Dice's numerator and denominator for two people and a class or, with None, for any class."""
        marked = self.votes != NOTHING if label is None else self.votes == label
        by_first = marked[:, first]
        by_second = marked[:, second]
        shared_area = float(self.areas[by_first & by_second].sum())
        return 2 * shared_area, float(self.areas[by_first].sum() + self.areas[by_second].sum())

    def same_class(self, first: int, second: int) -> tuple[float, float]:
        """How much two people gave the same class, and how much both of them marked."""
        by_both = (self.votes[:, [first, second]] != NOTHING).all(axis=1)
        alike = by_both & (self.votes[:, first] == self.votes[:, second])
        return float(self.areas[alike].sum()), float(self.areas[by_both].sum())

    def majority(self) -> Labels:
        """For each combination, what more than half of the people say."""
        decided = np.full(len(self.votes), UNDECIDED)
        for label in np.unique(self.votes):
            supporters = (self.votes == label).sum(axis=1)
            decided[2 * supporters > self.votes.shape[1]] = label
        return decided

    def staple(self) -> Labels:
        """For each combination, the label that STAPLE holds more likely than all others together."""
        if not len(self.votes):
            return self.majority()
        labels, probabilities = self.staple_probabilities()
        decided = probabilities.max(axis=1) > 0.5 + STAPLE_TIE
        return np.where(decided, labels[probabilities.argmax(axis=1)], UNDECIDED)

    def staple_probabilities(self) -> tuple[Labels, NDArray[np.float64]]:
        """The labels, and each one's probability for each combination of votes.

        Warfield, Zou and Wells (2004), for several labels: expectation-maximisation of a confusion matrix for each
        person, from the shares of the votes, under a fixed prior that is each label's mean share of the area.
        """
        if self.votes.shape[1] < STAPLE_MIN_PEOPLE:
            raise ValueError(f"STAPLE needs the outlines of at least {STAPLE_MIN_PEOPLE} people.")
        labels = np.unique(self.votes)
        one_hot = (self.votes[:, :, None] == labels).astype(float)  # combination, person, label
        truth = one_hot.mean(axis=1)
        prior = self.areas @ truth
        for _ in range(STAPLE_STEPS):
            mass = truth * self.areas[:, None]
            confusion = np.einsum("cps,ct->pst", one_hot, mass) / mass.sum(axis=0).clip(np.finfo(float).tiny)
            joint = prior * np.einsum("cps,pst->cpt", one_hot, confusion).prod(axis=1)
            previous = truth
            truth = joint / joint.sum(axis=1, keepdims=True)
            if np.abs(truth - previous).max() < STAPLE_TOLERANCE:
                break
        return labels, truth


def dice(overlaps: Mapping[str, tuple[float, float]], without_any: str = "neither outlined any") -> Estimate:
    """Dice over the cases' summed areas. A case on which neither person drew the class is not counted."""
    drawn = {case: overlap for case, overlap in overlaps.items() if overlap[1]}
    return pooled_ratio(drawn, undefined=without_any if overlaps else "they finished no slide in common")


@dataclass(frozen=True)
class DisputedRegion:
    """One connected place where people differ, with their votes on the largest part of it."""

    geometry: BaseGeometry
    votes: list[int]


class Comparison:
    """Several people's outlines, each with a positive label, within an area. Where one's own nest, the smaller wins."""

    def __init__(self, people: Sequence[Sequence[Outline]], within: BaseGeometry) -> None:
        geometries = [geometry for geometry, _ in chain.from_iterable(people)]
        edges = shapely.boundary([within, *geometries])
        faces = shapely.get_parts(shapely.polygonize([shapely.union_all(edges)]))
        points = shapely.point_on_surface(faces)
        shapely.prepare(within)
        inside = shapely.contains(within, points)
        self._faces = faces[inside]
        self._areas = shapely.area(self._faces)
        index = shapely.STRtree(points[inside])
        votes = np.full((len(self._faces), len(people)), NOTHING)
        for person, outlines in enumerate(people):
            for geometry, label in sorted(outlines, key=lambda outline: -outline[0].area):
                votes[index.query(geometry, "contains"), person] = label
        combinations, self._combination = np.unique(votes, axis=0, return_inverse=True)
        self.tally = Tally(combinations, np.bincount(self._combination, self._areas).astype(float))

    def outlines(self, decided: Labels) -> list[Outline]:
        """The polygons of a consensus such as `tally.majority()`: those of each class, and the UNDECIDED ones."""
        by_face = decided[self._combination]
        outlines = []
        for label in np.unique(by_face[by_face != NOTHING]):
            faces = self._faces[by_face == label]
            merged = [shapely.union_all(faces[group]) for group in _connected_groups(faces)]
            for polygon in shapely.get_parts(merged):
                if polygon.area > SPECK_PX2:
                    outlines.append((polygon, int(label)))
        return outlines

    def differences(self) -> list[DisputedRegion]:
        votes = self.tally.votes[self._combination]
        is_disputed = (votes != votes[:, :1]).any(axis=1)
        disputed = np.flatnonzero(is_disputed & (self._areas > SPECK_PX2))
        regions = []
        for group in _connected_groups(self._faces[disputed]):
            faces = disputed[group]
            largest = faces[self._areas[faces].argmax()]
            regions.append(DisputedRegion(shapely.union_all(self._faces[faces]), votes[largest].tolist()))
        return regions


def _connected_groups(faces: NDArray[np.object_]) -> list[NDArray[np.intp]]:
    """The indices of the faces, in groups that touch each other."""
    if not len(faces):
        return []
    pairs = shapely.STRtree(faces).query(faces, "intersects")
    touching = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(faces), len(faces)))
    _, group = scipy.sparse.csgraph.connected_components(touching)
    group_ends = np.cumsum(np.bincount(group))
    return np.split(np.argsort(group), group_ends[:-1])
