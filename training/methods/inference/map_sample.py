"""A bounded sample of a slide's maps of regions, with what people have painted there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Plane
from training.methods.data import Dataset, Example
from training.methods.inference.maps import TILE_PX, StoredMap
from training.methods.segmenter import call_pixels
from training.methods.truth import Codes, Truth, to_targets


@dataclass(frozen=True)
class MapTile:
    """`winners` and `truth` number the maps from 1. They are 0 for none of the classes, and `truth` may be unknown."""

    window: Window
    planes: Plane
    winners: Codes
    truth: Codes


def sample_tiles(example: Example, data: Dataset, maps: StoredMap, most: int, seed: int) -> Iterator[MapTile]:
    """At most so many tiles. The painted ones and those of each class take turns, so that a rare class has its share.

    The maps are of the targets of `data`. Another seed looks at other tiles.
    """
    random = np.random.default_rng([seed, example.id])
    groups = [_painted_tiles(example, maps.grid)]
    groups += [list(maps.filled(index)) for index in range(maps.targets)]
    shuffled = [_shuffled(group, random) for group in groups]
    in_turns: list[Window] = []
    for turn in zip_longest(*shuffled):
        in_turns += filter(None, turn)
    truth = Truth(example, data)
    for window in islice(dict.fromkeys(in_turns), most):
        planes = maps.read(window)
        yield MapTile(window, planes, call_pixels(planes), to_targets(truth.codes(window), data))


def _painted_tiles(example: Example, grid: Window) -> list[Window]:
    cells: set[tuple[int, int]] = set()
    for mark in example.marks:
        if mark.geometry.area:
            cells.update(grid.cells(TILE_PX, mark.geometry.representative_point().bounds))
    return [grid.cell(*cell, TILE_PX) for cell in cells]


def _shuffled(windows: Sequence[Window], random: np.random.Generator) -> list[Window]:
    ordered = sorted(windows, key=lambda window: window.bounds)
    return [ordered[index] for index in random.permutation(len(ordered))]


def square_sums(values: NDArray[np.generic], side: int) -> NDArray[np.float64]:
    """The sum over each square that fits into the plane, by its top left corner. A small plane is one square."""
    height = min(side, values.shape[0])
    width = min(side, values.shape[1])
    integral = np.pad(values.cumsum(axis=0, dtype=np.float64).cumsum(axis=1), ((1, 0), (1, 0)))
    rows = integral[height:] - integral[:-height]
    return np.asarray(rows[:, width:] - rows[:, :-width])
