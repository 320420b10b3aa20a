"""Small places that a model takes wholly for one class of tissue, for people to confirm or relabel."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from coverslip.imaging.coordinates import Window
from training.methods.inference.map_sample import MapTile
from training.methods.truth import UNKNOWN

SIDES_PX = (32, 16, 8)  # of the map; a thin layer gets the largest that fits into it


@dataclass(frozen=True)
class RegionPlace:
    """`index` is that of the class's map, and `sureness` the map's mean there."""

    window: Window
    index: int
    sureness: float


def sample_places(tiles: Iterable[MapTile], most: int) -> list[RegionPlace]:
    """At most so many unannotated places of each class: half of them the least sure, and half spread evenly."""
    by_class = defaultdict[int, list[RegionPlace]](list)
    for tile in tiles:
        for index in range(len(tile.planes)):
            by_class[index] += _least_sure_and_spread(list(_places_in(tile, index)), most)
    chosen = []
    for places in by_class.values():
        chosen += _least_sure_and_spread(places, most)
    return chosen


def _places_in(tile: MapTile, index: int) -> Iterator[RegionPlace]:
    """They lie on a fixed grid, so the next version may find the very same place."""
    is_open = (tile.winners == index + 1) & (tile.truth == UNKNOWN)
    for side in SIDES_PX:
        # The last row and column of the map may reach beyond the slide.
        rows = (tile.window.height - 1) // side
        columns = (tile.window.width - 1) // side
        blocks = is_open[: rows * side, : columns * side].reshape(rows, side, columns, side)
        corners = (np.argwhere(blocks.all(axis=(1, 3))) * side).tolist()
        for top, left in corners:
            sureness = float(tile.planes[index, top : top + side, left : left + side].mean())
            yield RegionPlace(tile.window.part(left, top, side, side), index, sureness)
        if corners:
            return


def _least_sure_and_spread(places: list[RegionPlace], most: int) -> list[RegionPlace]:
    if len(places) <= most:
        return places
    by_sureness = sorted(places, key=lambda place: place.sureness)
    least_sure = by_sureness[: most // 2]
    rest = by_sureness[most // 2 :]
    steps = np.linspace(0, len(rest) - 1, most - len(least_sure)).round().astype(int)
    return least_sure + [rest[step] for step in steps]
