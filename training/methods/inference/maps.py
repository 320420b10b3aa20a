"""Probability maps on disk: sparse 8-bit tiles in a pyramid.

A target's map shrinks by maximum, so that nothing small vanishes. That would let each kind of tissue flood the others,
so their maps shrink by taking the middle pixel, and each keeps its share of the picture.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.imaging.coordinates import Window, resample
from coverslip.storage.files import atomic_write

TILE_PX = 512
FLOOR = 12  # of 255; lower values are stored as 0, which leaves most tiles empty


def level_count(grid: Window) -> int:
    return 1 + ((max(grid.width, grid.height) - 1) // TILE_PX).bit_length()


def tile_path(folder: Path, target: int, level: int, column: int, row: int) -> Path:
    return folder / f"map-{target}" / str(level) / f"{column}_{row}.png"


@dataclass(frozen=True)
class StoredMap:
    """A scan's probability maps, one for each target, on the model's `grid`."""

    folder: Path
    grid: Window
    targets: int

    def filled(self, target: int) -> Iterator[Window]:
        """The full-size tiles in which this map holds anything."""
        for path in self.folder.glob(f"map-{target}/0/[0-9]*.png"):
            column, row = map(int, path.stem.split("_"))
            yield self.grid.cell(column, row, TILE_PX)

    def read(self, window: Window) -> NDArray[np.float32]:
        """Probabilities (target, y, x) on any window's grid."""
        x0, y0, x1, y1 = window.bounds
        cells = np.array(list(self.grid.cells(TILE_PX, (x0 + 0.01, y0 + 0.01, x1 - 0.01, y1 - 0.01))))
        first_cell = cells.min(axis=0)
        left, top = (first_cell * TILE_PX).tolist()
        width, height = ((cells.max(axis=0) + 1 - first_cell) * TILE_PX).tolist()
        source = self.grid.part(left, top, width, height)
        planes = np.zeros((self.targets, source.height, source.width), np.float32)
        for cell in cells:
            x, y = (cell - first_cell) * TILE_PX
            for target in range(self.targets):
                path = tile_path(self.folder, target, 0, *cell)
                if path.exists():
                    planes[target, y : y + TILE_PX, x : x + TILE_PX] = np.asarray(Image.open(path))
        return np.stack([resample(plane, source, window) / 255 for plane in planes])


def store_map(
    folder: Path, grid: Window, region: Window, probabilities: NDArray[np.float32], sampled: Collection[int] = ()
) -> None:
    """Add one region, which starts on a tile's corner. Doing it twice changes nothing.

    The planes whose indices are `sampled` shrink by their middle pixels, and all others by maximum.
    """
    left = round(region.x / grid.scale)
    top = round(region.y / grid.scale)
    for target, plane in enumerate(probabilities):
        values = np.rint(plane * 255).astype(np.uint8)
        values[values < FLOOR] = 0
        shrunk = values
        for level in range(level_count(grid)):
            _merge_into_level(folder, target, level, left >> level, top >> level, shrunk)
            shrunk = _middle_pixels(values, 2 << level) if target in sampled else _halve_by_maximum(shrunk)


def _merge_into_level(folder: Path, target: int, level: int, left: int, top: int, values: NDArray[np.uint8]) -> None:
    """Merge the values, whose corner is at this pixel of the level, into the tiles that they meet."""
    height, width = values.shape
    for row in range(top // TILE_PX, (top + height - 1) // TILE_PX + 1):
        for column in range(left // TILE_PX, (left + width - 1) // TILE_PX + 1):
            x = left - column * TILE_PX
            y = top - row * TILE_PX
            block = values[max(0, -y) : TILE_PX - y, max(0, -x) : TILE_PX - x]
            if block.any():
                _merge_into_tile(tile_path(folder, target, level, column, row), max(0, x), max(0, y), block)


def _merge_into_tile(path: Path, left: int, top: int, block: NDArray[np.uint8]) -> None:
    tile = np.array(Image.open(path)) if path.exists() else np.zeros((TILE_PX, TILE_PX), np.uint8)
    height, width = block.shape
    covered = tile[top : top + height, left : left + width]
    np.maximum(covered, block, out=covered)
    with atomic_write(path) as scratch:
        Image.fromarray(tile).save(scratch, compress_level=1)


def _middle_pixels(values: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """One pixel for each square of this side. Where the edge cuts a square's middle off, the nearest one."""
    rows, columns = (np.minimum(np.arange(0, size, side) + side // 2, size - 1) for size in values.shape)
    return values[np.ix_(rows, columns)]


def _halve_by_maximum(block: NDArray[np.uint8]) -> NDArray[np.uint8]:
    even = np.pad(block, ((0, block.shape[0] % 2), (0, block.shape[1] % 2)))
    return np.maximum.reduce([even[::2, ::2], even[1::2, ::2], even[::2, 1::2], even[1::2, 1::2]])
