"""A slide as square JPEG tiles in sRGB. Level n has a scale of exactly 2^n, whatever levels the file has.

A tile is made in the cheapest way that gives the reader's pixels: the scanner's own JPEG as it is; the scanner's JPEGs
decoded, where they have to be shrunk or converted to sRGB; or else by the reader.
"""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from coverslip.imaging.backends.protocol import JpegTileSource
from coverslip.imaging.colour import RGB
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import MAX_OPEN_SLIDES, SlideReader, evict_deleted_slides, open_slide
from coverslip.imaging.stored_tiles import StoredLevel

DEFAULT_TILE_PX = 256
TILE_PX_RANGE = range(200, 1025)
# JPEG can be shrunk by these factors while it is decoded, at no cost.
DECODE_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
MAX_MEAN_DIFFERENCE = 2.0  # of 8 x 8 blocks, out of 255, between two tiles that count as the same


class TilePyramid:
    def __init__(self, reader: SlideReader) -> None:
        self.reader = reader
        # On the file's own grid, one tile served is one tile decoded.
        width, height = reader.stored_tile_size
        self.tile_px = width if width == height and width in TILE_PX_RANGE else DEFAULT_TILE_PX
        last_tile = (max(reader.width, reader.height) - 1) // self.tile_px
        self.levels = 1 + last_tile.bit_length()
        self._stored_levels = self._find_stored_levels()

    def has(self, level: int, column: int, row: int) -> bool:
        if level >= self.levels:
            return False
        span_level0 = self.tile_px * 2**level
        return column * span_level0 < self.reader.width and row * span_level0 < self.reader.height

    def jpeg(self, level: int, column: int, row: int) -> bytes:
        """A tile as a JPEG file without metadata. Its pixels beyond the slide's edge mean nothing."""
        if level in self._stored_levels and self.reader.is_srgb:
            stored_tile = self._stored_levels[level].jpeg(column, row)
            if stored_tile:
                return stored_tile
        pixels = self._decode_nearest_level(level, column, row)
        if pixels is None:
            pixels = self._read(level, column, row)
        return to_jpeg(pixels)

    def untouched_level(self, scale: int) -> StoredLevel | None:
        """The file's own level of this scale, a power of two, if its tiles can be handed on as they are."""
        return self._stored_levels.get(scale.bit_length() - 1) if self.reader.is_srgb else None

    def _read(self, level: int, column: int, row: int) -> RGB:
        scale = 2**level
        span_level0 = self.tile_px * scale
        return self.reader.read(Window(column * span_level0, row * span_level0, self.tile_px, self.tile_px, scale))

    def _decode_nearest_level(self, level: int, column: int, row: int) -> RGB | None:
        for finer in range(level, -1, -1):
            if finer in self._stored_levels:
                return self._decode(self._stored_levels[finer], 2 ** (level - finer), column, row)
        return None

    def _decode(self, stored: StoredLevel, shrink: int, column: int, row: int) -> RGB | None:
        """A tile made of `shrink` x `shrink` stored tiles. None if one of them cannot be used."""
        if shrink not in DECODE_FLAGS:
            return None
        bgr = np.empty((self.tile_px, self.tile_px, 3), np.uint8)
        side = self.tile_px // shrink
        for down, across in reversed(list(np.ndindex(shrink, shrink))):  # the last is the first to overhang
            jpeg = stored.jpeg(column * shrink + across, row * shrink + down)
            if jpeg is None:
                return None
            part = cv2.imdecode(np.frombuffer(jpeg, np.uint8), DECODE_FLAGS[shrink])
            if part is None:
                return None
            bgr[down * side : (down + 1) * side, across * side : (across + 1) * side] = part[:side, :side]
        return self.reader.to_srgb(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8))

    def _find_stored_levels(self) -> dict[int, StoredLevel]:
        """The levels whose tiles can be taken from the file."""
        if not isinstance(self.reader.backend, JpegTileSource):
            return {}
        by_size: dict[tuple[int, int] | None, StoredLevel] = {}
        for candidate in self.reader.backend.jpeg_levels(self.tile_px):
            by_size.setdefault(candidate.size, candidate)
        usable = {}
        for level in range(self.levels):
            stored = by_size.get(self.reader.size_at(2**level))
            if stored and self._agrees_with_reader(stored, level):
                usable[level] = stored
        return usable

    def _agrees_with_reader(self, stored: StoredLevel, level: int) -> bool:
        """Tags can mislead, so the tile with the most bytes has to look as it does through the reader."""
        width, height = stored.size
        lengths = stored.lengths[: height // self.tile_px, : width // self.tile_px]
        if not lengths.size:
            return False
        row, column = map(int, np.unravel_index(lengths.argmax(), lengths.shape))
        decoded = self._decode(stored, 1, column, row)
        if decoded is None:
            return False
        try:
            difference = decoded.astype(np.float32) - self._read(level, column, row)
        except UnreadableSlide:
            return False
        blocks_across = self.tile_px // 8
        block_means = cv2.resize(difference, (blocks_across, blocks_across), interpolation=cv2.INTER_AREA)
        return bool(np.abs(block_means).mean() <= MAX_MEAN_DIFFERENCE)


def open_pyramid(path: Path) -> TilePyramid:
    return pyramid_of(open_slide(path))


def pyramid_of(reader: SlideReader) -> TilePyramid:
    """A pyramid that has to look through stored tiles is cached, and shared between threads as its reader is."""
    return TilePyramid(reader) if reader.channels else _cached_pyramid(reader)


def close_deleted_slides() -> None:
    """Release the files of slides that have been deleted."""
    if evict_deleted_slides():
        _cached_pyramid.cache_clear()


@lru_cache(MAX_OPEN_SLIDES)
def _cached_pyramid(reader: SlideReader) -> TilePyramid:
    return TilePyramid(reader)
