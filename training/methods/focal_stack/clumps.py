"""Splits a clump of touching cells into single cells, pairs and triples."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.contrast import Image

MAX_CELLS_FOR_TRIPLES = 12


class Disc(NamedTuple):
    x: int
    y: int
    radius: float

    def distance_to(self, x: int, y: int) -> float:
        return math.hypot(x - self.x, y - self.y)


def split_clump(clump: Values, smallest: float, largest: float) -> Iterator[Image]:
    """The contours of the round cells in a clump's outline, and of each two or three that touch."""
    corner = np.floor(clump.min(axis=0)).astype(int) - 1
    width, height = np.ceil(clump.max(axis=0)).astype(int) - corner + 2
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [np.rint(clump - corner).astype(np.int32)], (1,))
    discs = _inscribed_discs(mask, min_radius=max(1.9, 0.3 * smallest))
    if len(discs) < 2:
        return
    cells = _label_cells(mask, discs)
    for group in _touching_groups(discs, largest):
        in_group = np.zeros(len(discs) + 1, np.uint8)
        in_group[np.add(group, 1)] = 1
        x, y, _ = discs[group[0]]
        left = max(0, round(x - 2 * largest))
        top = max(0, round(y - 2 * largest))
        group_mask = in_group[cells[top : round(y + 2 * largest), left : round(x + 2 * largest)]]
        offset = np.add(corner, (left, top)).tolist()
        contours, _ = cv2.findContours(group_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
        if contours:
            yield max(contours, key=cv2.contourArea)


def _inscribed_discs(mask: Image, min_radius: float) -> list[Disc]:
    """The discs at the peaks of the distance transform, the largest first. None has its centre in a larger one."""
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 5), (3, 3), 0)
    is_peak = depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))
    ys, xs = np.nonzero((depth >= min_radius) & is_peak)
    peaks = zip(depth[ys, xs].tolist(), xs.tolist(), ys.tolist(), strict=True)
    discs: list[Disc] = []
    for radius, x, y in sorted(peaks, reverse=True):
        if all(disc.distance_to(x, y) > disc.radius for disc in discs):
            discs.append(Disc(x, y, radius))
    return discs


def _label_cells(mask: Image, discs: Sequence[Disc]) -> Image:
    """Each pixel of the mask gets the number of the nearest disc, from 1."""
    seeds = np.zeros(mask.shape, np.int32)
    for number, disc in enumerate(discs, 1):
        cv2.circle(seeds, (disc.x, disc.y), round(0.7 * disc.radius), (number,), -1)
    _, nearest_seed_pixel = cv2.distanceTransformWithLabels(
        (seeds == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return seeds[seeds > 0][nearest_seed_pixel - 1] * mask


def _touching_groups(discs: Sequence[Disc], largest: float) -> list[tuple[int, ...]]:
    """The indices of each one, two or three touching discs that could be one object, but not of the whole clump."""
    pairs = []
    for (i, first), (j, second) in itertools.combinations(enumerate(discs), 2):
        if first.distance_to(second.x, second.y) < 1.3 * (first.radius + second.radius):
            pairs.append((i, j))
    groups: set[tuple[int, ...]] = {(index,) for index in range(len(discs))}
    groups.update(pairs)
    if len(discs) <= MAX_CELLS_FOR_TRIPLES:
        for first_pair, second_pair in itertools.combinations(pairs, 2):
            members = {*first_pair, *second_pair}
            if len(members) == 3:
                groups.add(tuple(sorted(members)))

    def could_be_one_object(group: tuple[int, ...]) -> bool:
        radii = [discs[index].radius for index in group]
        return len(group) < len(discs) and math.hypot(*radii) <= largest / 2

    return sorted(filter(could_be_one_object, groups))
