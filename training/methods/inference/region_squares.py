"""The squares of a slide where an answer would teach a model of tissue regions most, and what it proposes there."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from training.methods.arrays import Geometries, Plane
from training.methods.inference.map_sample import MapTile, square_sums
from training.methods.inference.maps import StoredMap
from training.methods.masks import solid
from training.methods.segmenter import call_pixels
from training.methods.truth import UNKNOWN, Codes

SIDE_PX = 128  # of the map
STRIDE_PX = 4  # squares are sought among every so many pixels
SQUARES_OF_A_CLASS_IN_A_TILE = 3
# What a pixel adds to a square's worth, for each reason to ask about it.
WEIGHTS = {"unsure": 1.0, "changed": 0.7, "contradicted": 3.0, "unconfirmed": 0.03}
MIN_EVIDENCE = 0.003  # the mean over a square
MAX_RARITY_BONUS = 1.5
RIVAL_FROM = 0.2  # a class that scores less where the model is unsure is not named as the other possibility
SMOOTHING_PX = 1.5
TOLERANCE_PX = 1.5


@dataclass(frozen=True)
class RegionSquare:
    """A square to ask about. `reason` is the key in `WEIGHTS` that adds most to its worth.

    `subject` is the class that it was chosen for, and `rival` the one that the model prefers to a stroke, or also
    thinks of. They number the maps from 1, and 0 is none of the classes. `focus` is where the evidence is densest.
    """

    window: Window
    reason: str
    worth: float
    subject: int
    rival: int
    focus: shapely.Point


def best_squares(
    tiles: Iterable[MapTile], grid: Window, before: StoredMap | None, asked: Sequence[BaseGeometry], most: int
) -> list[RegionSquare]:
    """The squares of most worth, with variety over the classes. None overlaps another, or what has been `asked`."""
    asked_index = shapely.STRtree(asked)
    candidates: list[RegionSquare] = []
    for tile in tiles:
        evidence = _evidence(tile, before)
        for index in asked_index.query(tile.window.box):
            area, inside = rasterize(asked[index], tile.window)
            evidence[:, *area][:, inside] = 0
        candidates += _peaks(tile, evidence[:, ::STRIDE_PX, ::STRIDE_PX], grid)
    return _varied(candidates, asked, most)


def _evidence(tile: MapTile, before: StoredMap | None) -> Plane:
    """A plane for each of `WEIGHTS`."""
    unknown = tile.truth == UNKNOWN
    highest = tile.planes.max(axis=0)
    earlier_winners = call_pixels(before.read(tile.window)) if before else tile.winners
    planes = {
        "unsure": 4 * highest * (1 - highest) * unknown,
        "changed": solid((tile.winners != earlier_winners) & unknown),
        "contradicted": solid((tile.winners != tile.truth) & ~unknown),
        "unconfirmed": (tile.winners > 0) & unknown,
    }
    return np.stack([weight * planes[reason] for reason, weight in WEIGHTS.items()], dtype=np.float32)


def _peaks(tile: MapTile, evidence: Plane, grid: Window) -> Iterator[RegionSquare]:
    """For each class, the squares with most evidence about it. `evidence` has a value for every `STRIDE_PX` pixels."""
    planes = tile.planes[:, ::STRIDE_PX, ::STRIDE_PX]
    truth = tile.truth[::STRIDE_PX, ::STRIDE_PX]
    subjects = np.where(truth == UNKNOWN, planes.argmax(axis=0) + 1, truth)
    side = SIDE_PX // STRIDE_PX
    for subject in np.unique(subjects).tolist():
        own = evidence * (subjects == subject)
        for _ in range(SQUARES_OF_A_CLASS_IN_A_TILE):
            top, left = _best_corner(own.sum(axis=0), side)
            area = np.s_[:, top : top + side, left : left + side]
            by_reason = own[area].mean(axis=(1, 2))
            if by_reason.sum() < MIN_EVIDENCE:
                break
            reason = int(by_reason.argmax())
            rival = _rival(planes[area], own[area][reason], subject)
            corner = tile.window.part(left * STRIDE_PX, top * STRIDE_PX, 1, 1)
            focus = _densest(own[area][reason], corner)
            worth = float(np.sqrt(by_reason.sum()))
            yield RegionSquare(_square_at(corner, grid), list(WEIGHTS)[reason], worth, subject, rival, focus)
            own[area] = 0


def _best_corner(evidence: Plane, side: int) -> tuple[int, int]:
    """Of the squares with most evidence, the one that has it nearest to its middle."""
    sums = square_sums(evidence, side)
    corners = np.argwhere(sums >= 0.98 * sums.max() - 1e-6)
    around_best = corners[np.abs(corners - np.unravel_index(sums.argmax(), sums.shape)).max(axis=1) <= side]
    top, left = around_best[np.abs(around_best - around_best.mean(axis=0)).sum(axis=1).argmin()]
    return int(top), int(left)


def _densest(evidence: Plane, corner: Window) -> shapely.Point:
    """A pixel that has evidence itself, and the most around it."""
    around = cv2.GaussianBlur(np.ascontiguousarray(evidence), (0, 0), 3, borderType=cv2.BORDER_CONSTANT)
    y, x = np.unravel_index((around * (evidence > 0)).argmax(), evidence.shape)
    return corner.part(int(x) * STRIDE_PX, int(y) * STRIDE_PX, 1, 1).box.centroid


def _rival(planes: Plane, weights: Plane, subject: int) -> int:
    scores = np.r_[RIVAL_FROM, (planes * weights).sum(axis=(1, 2)) / weights.sum()]
    scores[subject] = -1
    return int(scores.argmax())


def _square_at(corner: Window, grid: Window) -> Window:
    """The square with this top left corner, moved back into the slide if need be."""
    width = min(SIDE_PX, grid.width)
    height = min(SIDE_PX, grid.height)
    left = min(round(corner.x / grid.scale), grid.width - width)
    top = min(round(corner.y / grid.scale), grid.height - height)
    return grid.part(left, top, width, height)


def _varied(candidates: list[RegionSquare], asked: Sequence[BaseGeometry], most: int) -> list[RegionSquare]:
    """A class with few candidates goes first, and each square that is taken counts against the others of its class."""
    asked_area = shapely.union_all(asked)
    remaining = [square for square in candidates if not _share_area(square.window, asked_area)]
    offered = Counter(square.subject for square in remaining)
    taken = Counter[int]()
    chosen: list[RegionSquare] = []

    def worth_now(square: RegionSquare) -> float:
        rarity = max(offered.values()) / offered[square.subject]
        return square.worth * min(MAX_RARITY_BONUS, math.sqrt(rarity)) / (1 + taken[square.subject])

    while remaining and len(chosen) < most:
        best = max(remaining, key=worth_now)
        chosen.append(replace(best, worth=worth_now(best)))
        taken[best.subject] += 1
        remaining = [square for square in remaining if not _share_area(square.window, best.window.box)]
    return chosen


def _share_area(window: Window, area: BaseGeometry) -> bool:
    return bool(window.box.buffer(-window.scale).intersects(area))


def class_areas(planes: Plane, window: Window) -> dict[int, BaseGeometry]:
    """The area of each class that wins somewhere in the window, by the index of its map.

    Neighbours share their border exactly. A gap between them would be taught as none of the classes.
    """
    nothing = 1 - planes.max(axis=0, keepdims=True)
    smoothed = [cv2.GaussianBlur(plane, (0, 0), SMOOTHING_PX) for plane in np.concatenate([nothing, planes])]
    winners = np.argmax(smoothed, axis=0).astype(np.int16)
    faces = shapely.get_parts(shapely.polygonize(_borders(winners)))
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    face_winners = winners[rows, columns]
    faces = shapely.coverage_simplify(faces, TOLERANCE_PX, simplify_boundary=False)
    areas = {}
    for winner in np.unique(face_winners[face_winners > 0]).tolist():
        area = shapely.union_all(faces[face_winners == winner]).simplify(0)
        areas[winner - 1] = shapely.transform(area, lambda points: points * window.scale + (window.x, window.y))
    return areas


def _borders(winners: Codes) -> Geometries:
    """A line for each side of a pixel that has another winner, or the window's edge, beyond it."""
    padded = np.pad(winners, 1, constant_values=-1)
    above = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, ::-1]
    beside = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, ::-1]
    starts = np.concatenate([above, beside])
    ends = np.concatenate([above + np.array([1, 0]), beside + np.array([0, 1])])
    return np.asarray(shapely.linestrings(np.stack([starts, ends], axis=1).astype(float)))
