"""Probability maps on disk: sparse 8-bit tiles, in a pyramid that shrinks by maximum so that nothing small vanishes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from coverslip.files import replacing
from coverslip.imaging.coordinates import Window

TILE_PX = 512
FLOOR = 12  # of 255; lower values are stored as 0, which leaves most tiles empty


def level_count(grid: Window) -> int:
    return 1 + ((max(grid.width, grid.height) - 1) // TILE_PX).bit_length()


def tile_path(folder: Path, target: int, level: int, column: int, row: int) -> Path:
    return folder / f"map-{target}" / str(level) / f"{column}_{row}.png"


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
