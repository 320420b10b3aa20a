"""A slide as square JPEG tiles in sRGB. Level n has a scale of exactly 2^n, whatever levels the file has.

A tile is made in the cheapest way that gives the reader's pixels: the scanner's own JPEG as it is; the scanner's JPEGs
decoded, where they have to be shrunk or converted to sRGB; or else by the reader.
"""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import OPEN_SLIDES, RGB, SlideReader, UnreadableSlide, drop_vanished_readers, open_slide
from coverslip.imaging.stored_tiles import StoredLevel, stored_levels

USUAL_TILE_PX, TILE_PX_RANGE = 256, range(200, 1025)
# The other TIFF-based formats let their tiles overlap, or place them at an offset.
PLAIN_GRIDS = frozenset({"aperio", "generic-tiff", "philips"})
# JPEG can be shrunk by these factors while it is decoded, at no cost.
DECODING = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
SAME_PICTURE = 2.0  # the mean difference of 8 x 8 blocks, out of 255


class TilePyramid:
    def __init__(self, reader: SlideReader) -> None:
        self.reader = reader
        # On the file's own grid, one tile served is one tile decoded.
        width, height = reader.stored_tile_size
        self.tile_px = width if width == height and width in TILE_PX_RANGE else USUAL_TILE_PX
        self.levels = 1 + ((max(reader.width, reader.height) - 1) // self.tile_px).bit_length()
        self._stored = self._usable_levels()

    def has(self, level: int, column: int, row: int) -> bool:
        if level >= self.levels:
            return False
        span = self.tile_px << level
        return column * span < self.reader.width and row * span < self.reader.height

    def jpeg(self, level: int, column: int, row: int) -> bytes:
        """It carries no metadata. What lies beyond the slide's edge means nothing."""
        if level in self._stored and self.reader.is_srgb and (stored := self._stored[level].jpeg(column, row)):
            return stored
        finer = max((each for each in self._stored if each <= level), default=None)
        pixels = None if finer is None else self._decoded(self._stored[finer], 2 ** (level - finer), column, row)
        if pixels is None:
            pixels = self._read(level, column, row)
        return to_jpeg(pixels)

    def _read(self, level: int, column: int, row: int) -> RGB:
        span = self.tile_px << level
        return self.reader.read(Window(column * span, row * span, self.tile_px, self.tile_px, 2**level))

    def _decoded(self, stored: StoredLevel, shrink: int, column: int, row: int) -> RGB | None:
        if shrink not in DECODING:
            return None
        pixels, side = np.empty((self.tile_px, self.tile_px, 3), np.uint8), self.tile_px // shrink
        for down, across in reversed(list(np.ndindex(shrink, shrink))):  # the last is the first to overhang
            jpeg = stored.jpeg(column * shrink + across, row * shrink + down)
            part = None if jpeg is None else cv2.imdecode(np.frombuffer(jpeg, np.uint8), DECODING[shrink])
            if part is None:
                return None
            pixels[down * side : (down + 1) * side, across * side : (across + 1) * side] = part[:side, :side]
        return self.reader.to_srgb(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8))

    def _usable_levels(self) -> dict[int, StoredLevel]:
        if self.reader.vendor not in PLAIN_GRIDS:
            return {}
        try:
            found = stored_levels(self.reader.path, self.tile_px, gaps_spread=self.reader.vendor == "aperio")
        except Exception:  # whatever tifffile makes of the file, OpenSlide has opened it
            return {}
        usable: dict[int, StoredLevel] = {}
        for level in range(self.levels):
            size = self.reader.size_at(2**level)
            stored = next((each for each in found if each.size == size), None)
            if stored and self._agrees_with_reader(stored, level):
                usable[level] = stored
        return usable

    def _agrees_with_reader(self, stored: StoredLevel, level: int) -> bool:
        """Tags can mislead, so the tile with the most in it has to look as it does through OpenSlide."""
        whole = stored.lengths[: stored.size[1] // self.tile_px, : stored.size[0] // self.tile_px]
        if not whole.size:
            return False
        row, column = map(int, np.unravel_index(whole.argmax(), whole.shape))
        if (ours := self._decoded(stored, 1, column, row)) is None:
            return False
        try:
            difference = ours.astype(np.float32) - self._read(level, column, row)
        except UnreadableSlide:
            return False
        blocks = cv2.resize(difference, (self.tile_px // 8,) * 2, interpolation=cv2.INTER_AREA)
        return bool(np.abs(blocks).mean() <= SAME_PICTURE)


def open_pyramid(path: Path) -> TilePyramid:
    """Shared between threads, as its reader is."""
    return _pyramid_of(open_slide(path))


def close_vanished() -> None:
    """Let go of the files of slides that have been deleted."""
    if drop_vanished_readers():
        _pyramid_of.cache_clear()


_pyramid_of = lru_cache(OPEN_SLIDES)(TilePyramid)
