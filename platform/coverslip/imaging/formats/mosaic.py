"""Streams the rows of a picture that is stored in tiles, or as plain rows in a file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.imaging.conversion.source_image import Band
from coverslip.imaging.errors import UnreadableSlide

BAND_ROWS = 256


@dataclass(frozen=True, slots=True)
class StoredRows:
    """Uncompressed pixels, of which only the rows that are asked for are read. Steps and offsets are in bytes."""

    path: Path
    offset: int
    width: int
    dtype: np.dtype[Any]
    row_step: int
    pixel_step: int
    sample_offsets: Sequence[int] = (0,)

    def __getitem__(self, rows: slice) -> Band:
        row_bytes = (self.width - 1) * self.pixel_step + self.dtype.itemsize
        band = np.empty((rows.stop - rows.start, self.width, len(self.sample_offsets)), self.dtype)
        with self.path.open("rb") as file:
            for row, sample in np.ndindex(len(band), len(self.sample_offsets)):
                file.seek(self.offset + (rows.start + row) * self.row_step + self.sample_offsets[sample])
                data = file.read(row_bytes)
                if len(data) < row_bytes:
                    raise UnreadableSlide("the file is damaged or incomplete: it is cut off")
                band[row, :, sample] = np.ndarray(self.width, self.dtype, data, strides=self.pixel_step)
        return band


@dataclass(frozen=True, slots=True)
class Tile:
    """A rectangle of a picture. It may reach beyond the picture's edges."""

    x: int
    y: int
    width: int
    height: int
    load: Callable[[], Band | StoredRows]


def row_ranges(height: int) -> Iterator[slice]:
    for top in range(0, height, BAND_ROWS):
        yield slice(top, min(height, top + BAND_ROWS))


def compose(tiles: Sequence[Tile], width: int, height: int, background: Band) -> Iterator[Band]:
    """Later tiles cover earlier ones, and `background` is one pixel. Each tile is decoded once, and soon let go."""
    waiting = sorted(range(len(tiles)), key=lambda index: -tiles[index].y)
    loaded: dict[int, Band | StoredRows] = {}
    for rows in row_ranges(height):
        while waiting and tiles[waiting[-1]].y < rows.stop:
            index = waiting.pop()
            loaded[index] = tiles[index].load()
        band = np.full((rows.stop - rows.start, width, len(background)), background)
        for index in sorted(loaded):
            tile = tiles[index]
            _paste(tile, loaded[index], band, rows)
            if tile.y + tile.height <= rows.stop:
                del loaded[index]
        yield band


def _paste(tile: Tile, pixels: Band | StoredRows, band: Band, rows: slice) -> None:
    top = max(rows.start, tile.y)
    bottom = min(rows.stop, tile.y + tile.height)
    left = max(0, tile.x)
    right = min(band.shape[1], tile.x + tile.width)
    if top >= bottom or left >= right:
        return
    part = pixels[top - tile.y : bottom - tile.y][:, left - tile.x : right - tile.x]
    top -= rows.start
    # Some encoders store a tile a pixel smaller than they declare.
    band[top : top + part.shape[0], left : left + part.shape[1]] = part
