"""The squares of a slide where an answer should teach a map-making model most."""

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

SIDE_PX, MIN_SIDE_MAP_PX = 128, 32
CONFIDENT = 0.9
MIN_EVIDENCE_PX = 2.0
RIM_PX = 9
# What a pixel adds to a square's worth, for each reason to ask about it.
WEIGHTS = {"unsure": 1.0, "changed": 0.7, "unconfirmed": 0.1, "contradicted": 1.0, "missed": 0.5}


@dataclass(frozen=True)
class Place:
    square: shapely.Polygon
    reason: str
    worth: float


def best_places(
    example: Example, data: Dataset, now: StoredMap, before: StoredMap | None, asked: Sequence[BaseGeometry], most: int
) -> list[Place]:
    """None of them overlap each other, or what has been `asked` already."""
    truth, grid, done = Truth(example, data), now.grid, shapely.STRtree(asked)
    areas: list[BaseGeometry] = [tile.box.buffer(-1) for stored in (now, before) if stored for tile in stored.filled()]
    areas += [mark.geometry for mark in example.marks if mark.name in data.targets]
    places: list[Place] = []
    for cell in sorted({cell for area in areas if not area.is_empty for cell in grid.cells(TILE_PX, area.bounds)}):
        tile = grid.cell(*cell, TILE_PX)
        evidence = _evidence(now.read(tile), before.read(tile) if before else None, to_targets(truth.codes(tile), data))
        for index in done.query(tile.box):
            area, inside = rasterize(asked[index], tile)
            evidence[:, *area][:, inside] = 0
        places = heapq.nlargest(
            2 * most, [*places, *_peaks(evidence, tile, example, most)], key=lambda each: each.worth
        )
    chosen: list[Place] = []
    for place in places:
        if not any(overlap(place.square, other) for other in [*asked, *(each.square for each in chosen)]):
            chosen.append(place)
    return chosen[:most]


def _evidence(now: Plane, before: Plane | None, truth: NDArray[np.int16]) -> Plane:
    """A plane for each of `WEIGHTS`. The rims of sure findings are left out, or crowds of them would fill the queue."""
    unknown, highest = truth == UNKNOWN, now.max(axis=0)
    annotated = truth == np.arange(1, len(now) + 1)[:, None, None]
    rim = cv2.dilate((highest > CONFIDENT).astype(np.uint8), np.ones((RIM_PX, RIM_PX), np.uint8)) > 0
    flipped = (
        np.zeros_like(now) if before is None else np.abs(now - before) * ((now > THRESHOLD) != (before > THRESHOLD))
    )
    planes = {
        "unsure": 4 * highest * (1 - highest) * (unknown & ~rim),
        "changed": flipped.max(axis=0) * solid(flipped.any(axis=0) & unknown),
        "unconfirmed": (highest > THRESHOLD) & unknown,
        "contradicted": solid(((now > CONFIDENT) & ~annotated).any(axis=0) & ~unknown),
        "missed": solid(((now < 1 - CONFIDENT) & annotated).any(axis=0)),
    }
    return np.stack([weight * planes[reason] for reason, weight in WEIGHTS.items()], dtype=np.float32)


def _peaks(evidence: Plane, tile: Window, example: Example, most: int) -> Iterator[Place]:
    side = max(SIDE_PX, MIN_SIDE_MAP_PX * tile.scale)
    size = np.array([example.image.width, example.image.height])
    reach = round(side / tile.scale) | 1
    for _ in range(most):
        # A bell and not a box, so that a lone object ends up in the middle of its square.
        near = cv2.GaussianBlur(evidence.sum(axis=0), (reach, reach), reach / 3, borderType=cv2.BORDER_CONSTANT)
        y, x = np.unravel_index(near.argmax(), near.shape)
        centre = np.array(tile.part(int(x), int(y), 1, 1).box.centroid.coords[0])
        corner = np.minimum(centre - side / 2, size - side).clip(min=0).round()
        square = shapely.box(*corner, *np.minimum(corner + side, size))
        inside = evidence[:, *rasterize(square, tile)[0]]
        if (sums := inside.sum(axis=(1, 2))).sum() < MIN_EVIDENCE_PX:
            return
        yield Place(square, list(WEIGHTS)[sums.argmax()], float(np.sqrt(sums.sum()) / reach))
        inside[:] = 0
