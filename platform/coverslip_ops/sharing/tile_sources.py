"""The tiles of one plane or channel of a slide, with nothing of the file but its pixels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import imagecodecs
import numpy as np
import pydicom
import tifffile
from numpy.typing import NDArray
from PIL import ImageColor

from coverslip.imaging.backends.channel_backend import STORED_TILE_PX, ValuePyramid
from coverslip.imaging.colour import RGB
from coverslip.imaging.conversion.pyramid_writer import LEVEL_SHRINK, OVERVIEW_PX, UNCOMPRESSED_PIXELS
from coverslip.imaging.coordinates import Window
from coverslip.imaging.formats.compression import is_lossy_page
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.stored_tiles import JpegColours, StoredLevel, jpeg_colours
from coverslip.imaging.tile_pyramid import DEFAULT_TILE_PX, TilePyramid

JPEG_QUALITY = 90
FULL_COLOUR = JpegColours(is_rgb=False, subsampling=(1, 1))  # a hypha is a thin line of another colour
TIFF_TILE_STEP = 16
LOSSY_DICOM = (pydicom.uid.JPEGBaseline8Bit, pydicom.uid.JPEG2000)

Tile = bytes | NDArray[Any]


@dataclass(frozen=True)
class LevelFormat:
    """A level of the new file. Without `jpeg`, it is compressed without loss."""

    width: int
    height: int
    tile_px: int
    samples: int
    dtype: np.dtype[Any]
    jpeg: JpegColours | None = None

    @property
    def grid(self) -> tuple[int, int]:
        """Its rows and columns of tiles."""
        return math.ceil(self.height / self.tile_px), math.ceil(self.width / self.tile_px)


class TileSource(Protocol):
    @property
    def levels(self) -> list[LevelFormat]:
        """The formats that suit it, finest first."""

    def tiles(self, index: int, level: LevelFormat) -> Iterator[Tile]:
        """The tiles of a level, row by row. All planes of a file are asked for the format of the first."""


class ValueTiles:
    """A channel or a plane that an import has stored without loss."""

    def __init__(self, pyramid: ValuePyramid) -> None:
        self._pyramid = pyramid

    @property
    def levels(self) -> list[LevelFormat]:
        pyramid = self._pyramid
        return [
            LevelFormat(level.width, level.height, STORED_TILE_PX, pyramid.samples, pyramid.dtype)
            for level in pyramid.levels
        ]

    def tiles(self, index: int, level: LevelFormat) -> Iterator[Tile]:
        size = level.tile_px
        for row, column in np.ndindex(level.grid):
            yield self._pyramid.read(index, column * size, row * size, size, size)


class PictureTiles:
    """A picture in sRGB. The scanner's JPEG tiles are handed on, where they have those colours already."""

    def __init__(self, reader: SlideReader) -> None:
        self._reader = reader
        self._pyramid = TilePyramid(reader)
        self._fits_tiff = self._pyramid.tile_px % TIFF_TILE_STEP == 0

    @property
    def hands_tiles_on(self) -> bool:
        return self._stored_colours(0) is not None

    @cached_property
    def levels(self) -> list[LevelFormat]:
        reader = self._reader
        tile_px = self._pyramid.tile_px if self._fits_tiff else DEFAULT_TILE_PX
        is_large = reader.width * reader.height > UNCOMPRESSED_PIXELS
        as_jpeg = self.hands_tiles_on or (is_large and is_lossy(reader))
        levels: list[LevelFormat] = []
        while True:
            scale = LEVEL_SHRINK ** len(levels)
            width = reader.width // scale
            height = reader.height // scale
            jpeg = (self._stored_colours(len(levels)) or FULL_COLOUR) if as_jpeg else None
            levels.append(LevelFormat(width, height, tile_px, 3, np.dtype(np.uint8), jpeg))
            if max(width, height) <= OVERVIEW_PX or min(width, height) < LEVEL_SHRINK:
                return levels

    def tiles(self, index: int, level: LevelFormat) -> Iterator[Tile]:
        stored = self._stored_level(index) if level.jpeg else None
        scale = LEVEL_SHRINK**index
        span_level0 = level.tile_px * scale
        background = ImageColor.getrgb(self._reader.backend.background)
        unscanned = _as_tile(np.full((level.tile_px, level.tile_px, 3), background, np.uint8), level)
        for row, column in np.ndindex(level.grid):
            window = Window(column * span_level0, row * span_level0, level.tile_px, level.tile_px, scale)
            jpeg = stored.jpeg(column, row) if stored else None
            if jpeg and jpeg_colours(jpeg) == level.jpeg:
                yield jpeg
            elif self._is_scanned(window):
                yield _as_tile(self._reader.read(window), level)
            else:
                yield unscanned

    def _is_scanned(self, window: Window) -> bool:
        x, y, width, height = self._reader.bounds
        x0, y0, x1, y1 = window.bounds
        return x0 < x + width and x < x1 and y0 < y + height and y < y1

    def _stored_level(self, index: int) -> StoredLevel | None:
        return self._pyramid.untouched_level(LEVEL_SHRINK**index) if self._fits_tiff else None

    def _stored_colours(self, index: int) -> JpegColours | None:
        """Those of the level's first usable tile."""
        stored = self._stored_level(index)
        if stored is None:
            return None
        for row, column in zip(*np.nonzero(stored.lengths), strict=True):
            jpeg = stored.jpeg(column, row)
            if jpeg:
                return jpeg_colours(jpeg)
        return None


def is_lossy(reader: SlideReader) -> bool:
    """Whether the file has lost detail already. Stored without loss, such a scan would grow tenfold."""
    if reader.vendor == "dicom":
        return pydicom.filereader.read_file_meta_info(reader.path).TransferSyntaxUID in LOSSY_DICOM
    try:
        with tifffile.TiffFile(reader.path) as tiff:
            return is_lossy_page(tiff.pages.first)
    except tifffile.TiffFileError:  # the other formats of scanners, which keep JPEG
        return True


def _as_tile(pixels: RGB, level: LevelFormat) -> Tile:
    if level.jpeg is None:
        return pixels
    encoded = imagecodecs.jpeg8_encode(
        np.ascontiguousarray(pixels),
        level=JPEG_QUALITY,
        colorspace="rgb",
        outcolorspace="rgb" if level.jpeg.is_rgb else "ycbcr",
        subsampling=level.jpeg.subsampling,
        optimize=True,
    )
    return bytes(encoded)
