"""The squares of a slide where an annotation would teach a segmenter most."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Plane
from training.methods.data import Dataset, Example
from training.methods.inference.maps import TILE_PX, StoredMap
from training.methods.interface import THRESHOLD
from training.methods.masks import solid
from training.methods.sameness import overlap
from training.methods.truth import UNKNOWN, Truth, to_targets

SIDE_PX = 128
MIN_SIDE_MAP_PX = 32
CONFIDENT = 0.9
MIN_EVIDENCE_PX = 2.0
RIM_PX = 9
# What a pixel adds to a square's worth, for each reason to ask about it.
WEIGHTS = {"unsure": 1.0, "changed": 0.7, "unconfirmed": 0.1, "contradicted": 1.0, "missed": 0.5}


@dataclass(frozen=True)
class Place:
    """A square to ask about. `reason` is the key in `WEIGHTS` that adds most to its worth."""

    square: shapely.Polygon
    reason: str
    worth: float


def best_places(
    example: Example, data: Dataset, now: StoredMap, before: StoredMap | None, asked: Sequence[BaseGeometry], most: int
) -> list[Place]:
    """The squares of most worth. None of them overlap each other, or what has been `asked` already."""
    truth = Truth(example, data)
    asked_index = shapely.STRtree(asked)
    candidates: list[Place] = []
    for tile in _tiles_to_search(example, data, now, before):
        earlier = before.read(tile) if before else None
        evidence = _evidence(now.read(tile), earlier, to_targets(truth.codes(tile), data))
        for index in asked_index.query(tile.box):
            area, inside = rasterize(asked[index], tile)
            evidence[:, *area][:, inside] = 0
        candidates += _peaks(evidence, tile, example, most)
        candidates = heapq.nlargest(2 * most, candidates, key=lambda place: place.worth)
    return _without_overlaps(candidates, asked)[:most]


def _tiles_to_search(example: Example, data: Dataset, now: StoredMap, before: StoredMap | None) -> list[Window]:
    """The tiles in which either map of a target holds anything, or a target is marked."""
    filled: list[Window] = []
    for target in range(now.targets):
        filled += now.filled(target)
        if before:
            filled += before.filled(target)
    areas: list[BaseGeometry] = [tile.box.buffer(-1) for tile in filled]
    areas += [mark.geometry for mark in example.marks if mark.name in data.targets]
    cells: set[tuple[int, int]] = set()
    for area in areas:
        if not area.is_empty:
            cells.update(now.grid.cells(TILE_PX, area.bounds))
    return [now.grid.cell(*cell, TILE_PX) for cell in sorted(cells)]


def _without_overlaps(places: list[Place], asked: Sequence[BaseGeometry]) -> list[Place]:
    taken = list(asked)
    chosen = []
    for place in places:
        if not any(overlap(place.square, other) for other in taken):
            chosen.append(place)
            taken.append(place.square)
    return chosen


def _evidence(now: Plane, before: Plane | None, truth: NDArray[np.int16]) -> Plane:
    """A plane for each of `WEIGHTS`. The rims of sure findings are left out, or crowds of them would fill the queue."""
    unknown = truth == UNKNOWN
    highest = now.max(axis=0)
    annotated = truth == np.arange(1, len(now) + 1)[:, None, None]
    rim = cv2.dilate((highest > CONFIDENT).astype(np.uint8), np.ones((RIM_PX, RIM_PX), np.uint8)) > 0
    change = np.zeros_like(now)
    if before is not None:
        call_changed = (now > THRESHOLD) != (before > THRESHOLD)
        change = np.abs(now - before) * call_changed
    planes = {
        "unsure": 4 * highest * (1 - highest) * (unknown & ~rim),
        "changed": change.max(axis=0) * solid(change.any(axis=0) & unknown),
        "unconfirmed": (highest > THRESHOLD) & unknown,
        "contradicted": solid(((now > CONFIDENT) & ~annotated).any(axis=0) & ~unknown),
        "missed": solid(((now < 1 - CONFIDENT) & annotated).any(axis=0)),
    }
    return np.stack([weight * planes[reason] for reason, weight in WEIGHTS.items()], dtype=np.float32)


def _peaks(evidence: Plane, tile: Window, example: Example, most: int) -> Iterator[Place]:
    """The squares with most evidence in a tile, the best first. Each one's evidence is erased once it is taken."""
    side_level0 = max(SIDE_PX, MIN_SIDE_MAP_PX * tile.scale)
    slide_size = np.array([example.image.width, example.image.height])
    kernel_px = round(side_level0 / tile.scale) | 1  # OpenCV needs an odd size
    for _ in range(most):
        # A bell and not a box, so that a lone object ends up in the middle of its square.
        total = evidence.sum(axis=0)
        smoothed = cv2.GaussianBlur(total, (kernel_px, kernel_px), kernel_px / 3, borderType=cv2.BORDER_CONSTANT)
        y, x = np.unravel_index(smoothed.argmax(), smoothed.shape)
        centre = np.array(tile.part(int(x), int(y), 1, 1).box.centroid.coords[0])
        corner = np.minimum(centre - side_level0 / 2, slide_size - side_level0).clip(min=0).round()
        square = shapely.box(*corner, *np.minimum(corner + side_level0, slide_size))
        area = rasterize(square, tile)[0]
        inside = evidence[:, *area]
        by_reason = inside.sum(axis=(1, 2))
        if by_reason.sum() < MIN_EVIDENCE_PX:
            return
        reason = list(WEIGHTS)[by_reason.argmax()]
        yield Place(square, reason, float(np.sqrt(by_reason.sum()) / kernel_px))
        inside[:] = 0
