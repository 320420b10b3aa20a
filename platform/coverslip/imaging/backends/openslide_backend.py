"""Reads scans through OpenSlide. No other module imports that library."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openslide
from numpy.typing import NDArray

from coverslip.imaging.backends.protocol import Level, SlideBackend
from coverslip.imaging.colour import IccProfile, flatten_alpha
from coverslip.imaging.errors import UnreadableSlide, decoding_error
from coverslip.imaging.stored_tiles import StoredLevel, mark_missing_tiles, read_stored_levels

GENERIC_TIFF = "generic-tiff"
# The other TIFF-based formats let their tiles overlap, or place them at an offset.
PLAIN_GRID_VENDORS = frozenset({"aperio", GENERIC_TIFF, "philips"})
# Hamamatsu and Leica store only the photograph of the whole glass, which shows the label.
LABEL_IMAGES = ("label", "macro")

_tile_cache = openslide.OpenSlideCache(128 * 2**20)


def detect_vendor(path: Path) -> str | None:
    """OpenSlide's name for the file's format, or None if it does not read the file."""
    return openslide.OpenSlide.detect_format(path)


def read_properties(path: Path) -> dict[str, str]:
    """The file's metadata under OpenSlide's names."""
    with _open(path) as slide:
        return dict(slide.properties)


class OpenSlideBackend:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._slide = _open(path)
        properties = dict(self._slide.properties)
        self.vendor = properties["openslide.vendor"]
        self.levels: Sequence[Level] = _levels(self._slide)
        self.bounds = _scanned_bounds(properties, self.levels[0])
        self.mpp = float(properties.get("openslide.mpp-x", 0)) or None
        self.planes = 1
        # As bytes, since `color_profile` raises for a profile that it cannot parse.
        self.icc_profile: IccProfile | None = self._slide.read_region((0, 0), 0, (0, 0)).info.get("icc_profile")
        self.background = "#" + properties.get("openslide.background-color", "FFFFFF")
        self.tile_size = (
            int(properties.get("openslide.level[0].tile-width", 0)),
            int(properties.get("openslide.level[0].tile-height", 0)),
        )

    def read_region(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        downsample = self.levels[level].downsample
        corner_level0 = (round(x * downsample), round(y * downsample))
        try:
            rgba = self._slide.read_region(corner_level0, level, (width, height))
        except openslide.OpenSlideError as error:
            self._slide = _open(self.path)  # after one bad tile, a handle fails for good
            raise UnreadableSlide(f"part of the image is damaged ({error})", self.path) from error
        return np.asarray(rgba)

    def open_plane(self, index: int) -> SlideBackend:
        raise IndexError(index)  # OpenSlide knows no focal planes

    def read_label(self) -> NDArray[np.uint8] | None:
        with _open(self.path) as slide:  # a damaged label would spoil the handle that serves tiles
            name = next((name for name in LABEL_IMAGES if name in slide.associated_images), None)
            try:
                return flatten_alpha(np.asarray(slide.associated_images[name]), "#ffffff") if name else None
            except openslide.OpenSlideError as error:
                raise UnreadableSlide(f"the label image is damaged ({error})", self.path) from error

    def close(self) -> None:
        self._slide.close()

    def jpeg_levels(self, tile_px: int) -> list[StoredLevel]:
        if self.vendor not in PLAIN_GRID_VENDORS:
            return []
        try:
            levels = read_stored_levels(self.path, tile_px)
            if self.vendor == "aperio":  # there, OpenSlide blanks what was shrunk from a missing tile
                mark_missing_tiles(levels)
        except Exception:  # whatever tifffile makes of the file, OpenSlide has opened it
            return []
        return levels


def _open(path: Path) -> openslide.OpenSlide:
    try:
        slide = openslide.OpenSlide(path)
    except openslide.OpenSlideError as error:
        raise decoding_error(f"{detect_vendor(path) or 'slide'} file", str(error), path) from error
    slide.set_cache(_tile_cache)
    return slide


def _levels(slide: openslide.OpenSlide) -> list[Level]:
    levels = []
    for (width, height), downsample in zip(slide.level_dimensions, slide.level_downsamples, strict=True):
        levels.append(Level(width, height, downsample))
    return levels


def _scanned_bounds(properties: dict[str, str], level0: Level) -> tuple[int, int, int, int]:
    return (
        int(properties.get("openslide.bounds-x", 0)),
        int(properties.get("openslide.bounds-y", 0)),
        int(properties.get("openslide.bounds-width", level0.width)),
        int(properties.get("openslide.bounds-height", level0.height)),
    )
