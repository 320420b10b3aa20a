"""Every outline that might be one object. They overlap on purpose: a clump is there whole, in cells, and in pairs.

Which of them are right depends on the organism, so that is left to the labels.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from training.methods.arrays import Values
from training.methods.focal_stack.contrast import Contrast, Image, shrunk
from training.methods.focal_stack.outlines import (
    POINTS,
    Outlines,
    areas,
    centres,
    diameters,
    from_contours,
    sampled,
    solidities,
)

# The same thresholds everywhere, so that an object's outline depends neither on its neighbours nor on a region's edge.
LEVELS = (3, 6, 11, 20, 36, 64, 110)
LEVEL_OVER_NOISE, PEAK_OVER_NOISE = 2.5, 4.5
LEVEL_OF_PEAK = (0.12, 0.8)  # lower is an object's halo, and higher its mere tip
LOBED = 0.94  # solidity
LARGEST_CLUMP = 8  # diameters of the largest cell
MOST_CELLS_TO_GROUP = 12
WALL_STEP, WALL_REACH = 1.35, np.linspace(0.65, 1.45, 9, dtype=np.float32)
INSIDE = np.array([0, 0.3, 0.6, 0.85], np.float32)
ALIKE = 0.12


def blobs(contrast: Contrast, smallest: float, largest: float) -> Outlines:
    """Whatever is darker, brighter or either at one of the thresholds, between two diameters."""
    found, least_area, most_area = [], math.pi / 4 * max(1, smallest - 1) ** 2, math.pi / 4 * largest**2
    for image in (contrast.either, contrast.dark, contrast.bright):
        highest = int(image.max())
        for level in (each for each in LEVELS if LEVEL_OVER_NOISE * contrast.noise <= each < highest):
            contours, _ = cv2.findContours((image > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            # An outer contour has a negative area, and a hole a positive one.
            outlines = from_contours([c for c in contours if least_area <= -cv2.contourArea(c, True) <= most_area])
            middle = centres(outlines)[:, None, None]
            within = middle + INSIDE[:, None, None] * (outlines[:, None, ::2] - middle)
            peak = sampled(image, within).max(axis=(1, 2))
            low, high = (share * peak for share in LEVEL_OF_PEAK)
            found.append(outlines[(peak >= PEAK_OVER_NOISE * contrast.noise) & (low <= level) & (level <= high)])
    return _distinct(np.concatenate([from_contours([]), *found]))


def candidates(contrast: Contrast, smallest: float, largest: float) -> Outlines:
    whole = blobs(contrast, smallest, LARGEST_CLUMP * largest)
    clumps = whole[(solidities(whole) < LOBED) & (diameters(areas(whole)) > 1.4 * smallest)]
    parts = from_contours([contour for clump in clumps for contour in split(clump, smallest, largest)])
    walled = [each for wall in (contrast.dark, contrast.bright) for each in _walled(wall, contrast, smallest, largest)]
    outlines = np.concatenate([whole, parts, *walled])
    size = diameters(areas(outlines))
    return _distinct(outlines[(smallest <= size) & (size <= largest)])


def _distinct(outlines: Outlines) -> Outlines:
    size = np.rint(np.log(diameters(areas(outlines))) / ALIKE)
    place = np.rint(centres(outlines) / (1 + ALIKE * np.exp(size * ALIKE))[:, None])
    return outlines[np.sort(np.unique(np.column_stack([size, place]), axis=0, return_index=True)[1])]


def split(clump: Values, smallest: float, largest: float) -> Iterator[Image]:
    """Contours of the round cells in a clump, and of each two or three that touch."""
    corner = np.floor(clump.min(axis=0)).astype(int) - 1
    width, height = np.ceil(clump.max(axis=0)).astype(int) - corner + 2
    mask = cv2.fillPoly(np.zeros((height, width), np.uint8), [np.rint(clump - corner).astype(np.int32)], (1,))
    discs = _inscribed_discs(mask, max(1.9, 0.3 * smallest))
    if len(discs) < 2:
        return
    seeds = np.zeros(mask.shape, np.int32)
    for number, (x, y, radius) in enumerate(discs, 1):
        cv2.circle(seeds, (x, y), round(0.7 * radius), (number,), -1)
    _, nearest = cv2.distanceTransformWithLabels(
        (seeds == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    cells = seeds[seeds > 0][nearest - 1] * mask
    for group in _groups(discs, largest):
        wanted = np.zeros(len(discs) + 1, np.uint8)
        wanted[[index + 1 for index in group]] = 1
        x, y, _ = discs[group[0]]
        left, top = (max(0, round(each - 2 * largest)) for each in (x, y))
        near = wanted[cells[top : round(y + 2 * largest), left : round(x + 2 * largest)]]
        offset = np.add(corner, (left, top)).tolist()
        if contours := cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]:
            yield max(contours, key=cv2.contourArea)


def _inscribed_discs(mask: Image, least_radius: float) -> list[tuple[int, int, float]]:
    depth = cv2.GaussianBlur(cv2.distanceTransform(mask, cv2.DIST_L2, 5), (3, 3), 0)
    ys, xs = np.nonzero((depth >= least_radius) & (depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))))
    discs: list[tuple[int, int, float]] = []
    for radius, x, y in sorted(zip(depth[ys, xs].tolist(), xs.tolist(), ys.tolist(), strict=True), reverse=True):
        if all(math.hypot(x - other[0], y - other[1]) > other[2] for other in discs):
            discs.append((x, y, radius))
    return discs


def _groups(discs: list[tuple[int, int, float]], largest: float) -> list[tuple[int, ...]]:
    groups: set[tuple[int, ...]] = {(index,) for index in range(len(discs))}
    pairs = [
        (a, b)
        for a, b in itertools.combinations(range(len(discs)), 2)
        if math.dist(discs[a][:2], discs[b][:2]) < 1.3 * (discs[a][2] + discs[b][2])
    ]
    groups.update(pairs)
    if len(discs) <= MOST_CELLS_TO_GROUP:
        groups.update(tuple(sorted({*a, *b})) for a, b in itertools.combinations(pairs, 2) if len({*a, *b}) == 3)
    fitting = (each for each in groups if math.hypot(*(discs[index][2] for index in each)) <= largest / 2)
    return sorted(each for each in fitting if len(each) < len(discs))


def _walled(wall: Image, contrast: Contrast, smallest: float, largest: float) -> Iterator[Outlines]:
    """Round places with a wall on nearly all sides. They tell apart cells that are packed without any gap."""
    turns = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    rays = np.column_stack([np.cos(turns), np.sin(turns)]).astype(np.float32)
    radius, least = max(3.0, 0.6 * smallest), max(5.0, 2 * contrast.noise)
    levels: dict[int, Any] = {}
    while radius <= largest / 2 and wall.max() > least:
        step = 2 ** max(0, math.floor(math.log2(radius / 2.2)))
        if step not in levels:
            levels = {step: shrunk(wall, step).astype(np.float32)}
        inner, outer = (cv2.GaussianBlur(levels[step], (0, 0), share * radius / step) for share in (0.35, 0.75))
        hollow = outer - inner
        peaks = np.flatnonzero((hollow > least / 5) & (hollow >= cv2.dilate(hollow, np.ones((3, 3), np.uint8))))
        middle = ((np.column_stack(np.divmod(peaks, hollow.shape[1])[::-1]) + 0.5) * step - 0.5).astype(np.float32)
        floor = inner.ravel()[peaks]
        reach = radius * WALL_REACH[:, None, None] * rays
        heights = np.sort(sampled(wall, middle[:, None, None] + reach[:, ::4]).max(axis=1), axis=1) - floor[:, None]
        middle = middle[(heights[:, 1] > least / 2) & (heights[:, 5] > least) & (heights[:, 1] > heights[:, 5] / 5)]
        lengths = radius * WALL_REACH[sampled(wall, middle[:, None, None] + reach).argmax(axis=1)]
        # Offset and oval, but no finer: single rays stray to a neighbour's wall.
        smooth = np.fft.irfft(np.fft.rfft(lengths, axis=1)[:, :3], POINTS, axis=1)
        yield (middle[:, None] + smooth[..., None] * rays).astype(np.float32)
        radius *= WALL_STEP
