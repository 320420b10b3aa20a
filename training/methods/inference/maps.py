"""Probability maps on disk: sparse 8-bit tiles, in a pyramid that shrinks by maximum so that nothing small vanishes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.imaging.coordinates import Window, resample
from coverslip.storage.files import replacing

TILE_PX = 512
FLOOR = 12  # of 255; lower values are stored as 0, which leaves most tiles empty


def level_count(grid: Window) -> int:
    return 1 + ((max(grid.width, grid.height) - 1) // TILE_PX).bit_length()


def tile_path(folder: Path, target: int, level: int, column: int, row: int) -> Path:
    return folder / f"map-{target}" / str(level) / f"{column}_{row}.png"


@dataclass(frozen=True)
class StoredMap:
    folder: Path
    grid: Window
    targets: int

    def filled(self) -> Iterator[Window]:
        """The full-size tiles that hold anything."""
        for path in self.folder.glob("map-*/0/[0-9]*.png"):
            column, row = map(int, path.stem.split("_"))
            yield self.grid.cell(column, row, TILE_PX)

    def read(self, window: Window) -> NDArray[np.float32]:
        """Probabilities (target, y, x) on any window's grid."""
        x0, y0, x1, y1 = window.bounds
        cells = np.array(list(self.grid.cells(TILE_PX, (x0 + 0.01, y0 + 0.01, x1 - 0.01, y1 - 0.01))))
        first = cells.min(axis=0)
        source = self.grid.part(*(first * TILE_PX).tolist(), *((cells.max(axis=0) + 1 - first) * TILE_PX).tolist())
        planes = np.zeros((self.targets, source.height, source.width), np.float32)
        for target, (column, row) in itertools.product(range(self.targets), cells):
            if (path := tile_path(self.folder, target, 0, column, row)).exists():
                left, top = ((column, row) - first) * TILE_PX
                planes[target, top : top + TILE_PX, left : left + TILE_PX] = np.asarray(Image.open(path))
        return np.stack([resample(plane, source, window) / 255 for plane in planes])


def store_map(folder: Path, grid: Window, region: Window, probabilities: NDArray[np.float32]) -> None:
    """Add one region, which starts on a tile's corner. Doing it twice changes nothing."""
    first_column, first_row = (round(edge / grid.scale) // TILE_PX for edge in (region.x, region.y))
    for target, plane in enumerate(probabilities):
        values = np.rint(plane * 255).astype(np.uint8)
        values[values < FLOOR] = 0
        for column, row in region.cells(TILE_PX):
            block = values[row * TILE_PX : (row + 1) * TILE_PX, column * TILE_PX : (column + 1) * TILE_PX]
            if block.any():
                _store_block(folder, target, level_count(grid), first_column + column, first_row + row, block)


def _store_block(folder: Path, target: int, levels: int, column: int, row: int, block: NDArray[np.uint8]) -> None:
    for level in range(levels):
        top, left = row * TILE_PX >> level, column * TILE_PX >> level
        path = tile_path(folder, target, level, left // TILE_PX, top // TILE_PX)
        tile = np.array(Image.open(path)) if path.exists() else np.zeros((TILE_PX, TILE_PX), np.uint8)
        part = tile[top % TILE_PX :, left % TILE_PX :][: block.shape[0], : block.shape[1]]
        np.maximum(part, block, out=part)
        with replacing(path) as scratch:
            Image.fromarray(tile).save(scratch, compress_level=1)
        even = np.pad(block, ((0, block.shape[0] % 2), (0, block.shape[1] % 2)))
        block = np.maximum.reduce([even[::2, ::2], even[1::2, ::2], even[::2, 1::2], even[1::2, 1::2]])
