"""The one coordinate frame: uncropped level-0 pixels, y down. Pixel (i, j) covers [i, i + 1) x [j, j + 1)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Window:
    """An image of `width` x `height` pixels, each `scale` level-0 pixels wide, whose corner is at level-0 (x, y)."""

    x: float
    y: float
    width: int
    height: int
    scale: float = 1.0

    @classmethod
    def covering(cls, width_level0: float, height_level0: float, scale: float) -> "Window":
        """The window that shows a whole slide of this size."""
        return cls(0, 0, math.ceil(width_level0 / scale), math.ceil(height_level0 / scale), scale)

    @property
    def bounds(self) -> Bounds:
        return self.x, self.y, self.x + self.width * self.scale, self.y + self.height * self.scale

    @property
    def box(self) -> shapely.Polygon:
        return shapely.box(*self.bounds)

    def part(self, left: int, top: int, width: int, height: int) -> "Window":
        """Another window on the same pixel grid, placed in this window's pixels."""
        return Window(self.x + left * self.scale, self.y + top * self.scale, width, height, self.scale)

    def cell(self, column: int, row: int, size: int) -> "Window":
        """One square of a grid laid over the window, cut off at the window's edge."""
        left = column * size
        top = row * size
        return self.part(left, top, min(size, self.width - left), min(size, self.height - top))

    def cells(self, size: int, within: Bounds | None = None) -> Iterator[tuple[int, int]]:
        """The column and row of every square of that grid, or of those that meet `within`."""
        x0, y0, x1, y1 = within or self.bounds
        step = size * self.scale
        rows = _cell_range(y0 - self.y, y1 - self.y, step, math.ceil(self.height / size))
        columns = _cell_range(x0 - self.x, x1 - self.x, step, math.ceil(self.width / size))
        for row in rows:
            for column in columns:
                yield column, row


def _cell_range(low: float, high: float, step: float, count: int) -> range:
    """Those of `count` cells along an axis, each `step` long, that meet the span from `low` to `high`."""
    first = max(0, math.floor(low / step))
    end = min(count, math.floor(high / step) + 1)
    return range(first, end)


def resample(values: NDArray[np.float32], source: Window, target: Window) -> NDArray[np.float32]:
    """Interpolate one window's plane of values at the pixel centres of another."""
    ratio = target.scale / source.scale
    shift_x = (target.x - source.x) / source.scale + (ratio - 1) / 2
    shift_y = (target.y - source.y) / source.scale + (ratio - 1) / 2
    matrix = np.array([[ratio, 0, shift_x], [0, ratio, shift_y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = (target.width, target.height)
    return np.asarray(cv2.warpAffine(values, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.float32)
