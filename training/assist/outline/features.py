"""A picture's features, encoded in tiles on a fixed grid and joined for any window."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import torch

from coverslip.imaging.coordinates import Bounds, Window
from coverslip.imaging.reader import SlideReader
from training.assist.outline.sam import STRIDES, Features, Sam
from training.assist.resources import Memory

# The encoder's attention works in squares of 224 px. So this size needs no padding, and tiles need no overlap.
TILE_PX = 448
CELL_PX = STRIDES[-1]
MEMORY_MB = 200


@dataclass(frozen=True)
class Tile:
    scale: float
    column: int
    row: int

    @property
    def window(self) -> Window:
        return Window(0, 0, 0, 0, self.scale).part(self.column * TILE_PX, self.row * TILE_PX, TILE_PX, TILE_PX)


def tiles_of(bounds: Bounds, scale: float) -> list[Tile]:
    x0, y0, x1, y1 = (edge / (TILE_PX * scale) for edge in bounds)
    tiles = []
    for row in range(math.floor(y0 + 1e-6), math.ceil(y1 - 1e-6)):
        for column in range(math.floor(x0 + 1e-6), math.ceil(x1 - 1e-6)):
            tiles.append(Tile(scale, column, row))
    return tiles


def _bytes_of(features: Features) -> int:
    return sum(values.nbytes for values in features)


_memory = Memory[Features](MEMORY_MB, _bytes_of)


@dataclass(frozen=True)
class PictureFeatures:
    """`key` is the same for the same pixels."""

    sam: Sam
    reader: SlideReader
    key: Hashable

    def has(self, tile: Tile) -> bool:
        return _memory.get((self.key, tile)) is not None

    def of_tile(self, tile: Tile) -> Features:
        return _memory.encoded((self.key, tile), lambda: self.sam.encode(self.reader.read(tile.window)))

    def window_around(self, bounds: Bounds, scale: float) -> Window:
        """The smallest window of whole cells of the grid that has all that the slide has of these bounds."""
        cell = CELL_PX * scale
        left = math.floor(max(0, bounds[0]) / cell)
        top = math.floor(max(0, bounds[1]) / cell)
        right = math.ceil(min(self.reader.width, bounds[2]) / cell)
        bottom = math.ceil(min(self.reader.height, bounds[3]) / cell)
        return Window(left * cell, top * cell, (right - left) * CELL_PX, (bottom - top) * CELL_PX, scale)

    def of_window(self, window: Window) -> Features:
        """The window is one from `window_around`."""
        tiles = tiles_of(window.bounds, window.scale)
        encoded = [self.of_tile(tile) for tile in tiles]
        joined = []
        for index, stride in enumerate(STRIDES):
            channels = encoded[0][index].shape[-1]
            values = torch.empty((window.height // stride, window.width // stride, channels), dtype=torch.float16)
            for tile, features in zip(tiles, encoded, strict=True):
                left = round((tile.window.x - window.x) / window.scale / stride)
                top = round((tile.window.y - window.y) / window.scale / stride)
                _paste(features[index], values, left, top)
            joined.append(values)
        return joined


def _paste(source: torch.Tensor, target: torch.Tensor, left: int, top: int) -> None:
    """Copy the source to this place in the target, leaving out what overhangs."""
    source = source[max(0, -top) :, max(0, -left) :]
    target = target[max(0, top) :, max(0, left) :]
    height = min(source.shape[0], target.shape[0])
    width = min(source.shape[1], target.shape[1])
    target[:height, :width] = source[:height, :width]
