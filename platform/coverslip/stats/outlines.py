"""Agreement between people's outlines of one picture: Dice, where they differ, and majority or STAPLE consensus.

All boundaries together cut the picture into faces, on each of which every person says one thing. Weighing the faces by
their area gives what counting pixels would, exactly, at a cost that follows the vertices and not the picture's size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.stats.estimates import Estimate, pooled_ratio

NOTHING, UNDECIDED = 0, -1
Labels = NDArray[np.int64]
Outline = tuple[BaseGeometry, int]

# With two people, "she misses things" and "he sees too much" explain the same votes equally well.
STAPLE_MIN_PEOPLE = 3
STAPLE_STEPS, STAPLE_TOLERANCE, STAPLE_TIE = 10_000, 1e-9, 1e-6
# Where two outlines cross, rounding leaves specks that nobody drew.
SPECK_PX2 = 0.01


@dataclass(frozen=True)
class Tally:
    """How much area got each combination of votes. `votes` has a column for each person: a class, or NOTHING."""

    votes: Labels
    areas: NDArray[np.float64]

    def overlap(self, first: int, second: int, label: int) -> tuple[float, float]:
        """Dice's numerator and denominator for two people and a class."""
        a, b = self.votes[:, first] == label, self.votes[:, second] == label
        return 2 * float(self.areas[a & b].sum()), float(self.areas[a].sum() + self.areas[b].sum())

    def majority(self) -> Labels:
        """For each combination, what more than half of the people say."""
        decided = np.full(len(self.votes), UNDECIDED)
        for label in np.unique(self.votes):
            decided[2 * (self.votes == label).sum(axis=1) > self.votes.shape[1]] = label
        return decided

    def staple(self) -> Labels:
        """For each combination, the label that STAPLE holds more likely than all others together."""
        labels, probabilities = self.staple_probabilities()
        return np.where(probabilities.max(axis=1) > 0.5 + STAPLE_TIE, labels[probabilities.argmax(axis=1)], UNDECIDED)

    def staple_probabilities(self) -> tuple[Labels, NDArray[np.float64]]:
        """The labels, and each one's probability for each combination of votes.

        Warfield, Zou and Wells (2004), for several labels: expectation-maximisation of a confusion matrix for each
        person, from the shares of the votes, under a fixed prior that is each label's mean share of the area.
        """
        if self.votes.shape[1] < STAPLE_MIN_PEOPLE:
            raise ValueError(f"STAPLE needs the outlines of at least {STAPLE_MIN_PEOPLE} people.")
        labels = np.unique(self.votes)
        said = (self.votes[:, :, None] == labels).astype(float)  # combination, person, label
        truth = said.mean(axis=1)
        prior = self.areas @ truth
        for _ in range(STAPLE_STEPS):
            mass = truth * self.areas[:, None]
            confusion = np.einsum("cps,ct->pst", said, mass) / mass.sum(axis=0).clip(np.finfo(float).tiny)
            likely = prior * np.einsum("cps,pst->cpt", said, confusion).prod(axis=1)
            before, truth = truth, likely / likely.sum(axis=1, keepdims=True)
            if np.abs(truth - before).max() < STAPLE_TOLERANCE:
                break
        return labels, truth


def dice(overlaps: Mapping[str, tuple[float, float]]) -> Estimate:
    """Over the cases' summed areas. A case on which neither person drew the class says nothing and is not counted."""
    drawn = {case: overlap for case, overlap in overlaps.items() if overlap[1]}
    return pooled_ratio(drawn, undefined="neither outlined any" if overlaps else "they finished no slide in common")


@dataclass(frozen=True)
class Difference:
    """One connected place where people differ, with their votes on the largest part of it."""

    geometry: BaseGeometry
    votes: list[int]


class Comparison:
    """Several people's outlines, each with a positive label, within an area. Where one's own nest, the smaller wins."""

    def __init__(self, people: Sequence[Sequence[Outline]], within: BaseGeometry) -> None:
        edges = shapely.boundary([within, *(geometry for outlines in people for geometry, _ in outlines)])
        faces = shapely.get_parts(shapely.polygonize([shapely.union_all(edges)]))
        points = shapely.point_on_surface(faces)
        shapely.prepare(within)
        inside = shapely.contains(within, points)
        self._faces, index = faces[inside], shapely.STRtree(points[inside])
        self._areas = shapely.area(self._faces)
        votes = np.full((len(self._faces), len(people)), NOTHING)
        for person, outlines in enumerate(people):
            for geometry, label in sorted(outlines, key=lambda outline: -outline[0].area):
                votes[index.query(geometry, "contains"), person] = label
        combinations, self._combination = np.unique(votes, axis=0, return_inverse=True)
        self.tally = Tally(combinations, np.bincount(self._combination, self._areas).astype(float))

    def outlines(self, decided: Labels) -> list[Outline]:
        """The polygons of a consensus such as `tally.majority()`: those of each class, and the UNDECIDED ones."""
        by_face = decided[self._combination]
        found = []
        for label in np.unique(by_face[by_face != NOTHING]):
            faces = self._faces[by_face == label]
            parts = shapely.get_parts([shapely.union_all(faces[group]) for group in _touching(faces)])
            found += [(part, int(label)) for part in parts if part.area > SPECK_PX2]
        return found

    def differences(self) -> list[Difference]:
        votes = self.tally.votes[self._combination]
        differing = np.flatnonzero((votes != votes[:, :1]).any(axis=1) & (self._areas > SPECK_PX2))
        groups = (differing[group] for group in _touching(self._faces[differing]))
        return [
            Difference(shapely.union_all(self._faces[group]), votes[group[self._areas[group].argmax()]].tolist())
            for group in groups
        ]


def _touching(faces: NDArray[np.object_]) -> list[NDArray[np.intp]]:
    """The indices of the faces, in groups that hang together."""
    if not len(faces):
        return []
    pairs = shapely.STRtree(faces).query(faces, "intersects")
    touching = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(faces),) * 2)
    _, group = scipy.sparse.csgraph.connected_components(touching)
    return np.split(np.argsort(group), np.cumsum(np.bincount(group))[:-1])
