"""Reads an image that keeps its own values, and shows it through display windows.

An import stores it as a folder: a description, and a lossless pyramid for each channel of each plane.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from coverslip.imaging.backends.protocol import Level, SlideBackend
from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.colour import IccProfile
from coverslip.imaging.display import Display, add_channel, display_for
from coverslip.imaging.errors import UnreadableSlide
from coverslip.records import from_json
from coverslip.storage.files import read_json

CHANNELS_SUFFIX = ".channels"
DESCRIPTION_FILE = "channels.json"
STORED_TILE_PX = 256
OPEN_PYRAMIDS = 128  # of one image
READ_ERRORS = (OSError, ValueError, RuntimeError, IndexError)


@dataclass(frozen=True)
class Description:
    channels: tuple[StoredChannel, ...]
    planes: int
    mpp: float | None
    is_plain_picture: bool = False
    """It came as an ordinary PNG or TIFF, which `conversion.eight_bits` treats in a way of its own."""


def has_channels(path: Path) -> bool:
    return path.name == DESCRIPTION_FILE and path.parent.suffix == CHANNELS_SUFFIX


def channel_file(description: Path, channel: int, plane: int | None) -> Path:
    """Without a plane, the all-in-focus picture. An image of one plane has no other."""
    prefix = "" if plane is None else f"plane-{plane}-"
    return description.with_name(f"{prefix}channel-{channel}.tif")


class ValuePyramid:
    """One channel of one plane. It keeps no file open, and several threads may read it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with tifffile.TiffFile(path, _multifile=False) as tiff:
                self._pages = [page.aspage() for page in tiff.pages]
                self._decoders = [page.decode for page in self._pages]
                first = tiff.pages.first
                self.icc_profile = first.iccprofile if first.samplesperpixel == 3 else None
        except READ_ERRORS as error:
            raise UnreadableSlide(f"the slide file is damaged or incomplete ({error})", path) from error
        if any(page.tile != (STORED_TILE_PX, STORED_TILE_PX) for page in self._pages):
            raise UnreadableSlide("the slide file is damaged: it has other tiles than an import writes", path)
        self.dtype = np.dtype(first.dtype)
        self.samples = first.samplesperpixel
        self.levels = [
            Level(page.imagewidth, page.imagelength, first.imagewidth / page.imagewidth) for page in self._pages
        ]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[Any]:
        """The values in a box of that level: (height, width, samples)."""
        size = STORED_TILE_PX
        values = np.empty((height, width, self.samples), self.dtype)
        for top in range(y - y % size, y + height, size):
            for left in range(x - x % size, x + width, size):
                part = self._tile(level, left // size, top // size)[max(0, y - top) :, max(0, x - left) :]
                target = values[max(0, top - y) : top + size - y, max(0, left - x) : left + size - x]
                target[:] = part[: target.shape[0], : target.shape[1]]
        return values

    def _tile(self, level: int, column: int, row: int) -> NDArray[Any]:
        try:
            page = self._pages[level]
            index = row * -(-page.imagewidth // STORED_TILE_PX) + column
            with self.path.open("rb", buffering=0) as file:
                file.seek(page.dataoffsets[index])
                data = file.read(page.databytecounts[index])
            tile, _, _ = self._decoders[level](data, index)
            return np.reshape(np.asarray(tile), (STORED_TILE_PX, STORED_TILE_PX, self.samples))
        except READ_ERRORS as error:
            raise UnreadableSlide(f"part of the image is damaged ({error})", self.path) from error


class StoredImage:
    """The folder of an image. `path` is its description."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.description = from_json(read_json(path), Description)
        except READ_ERRORS as error:
            raise UnreadableSlide(f"the slide file is damaged or incomplete ({error})", path) from error
        self._open = lru_cache(OPEN_PYRAMIDS)(ValuePyramid)

    def pyramid(self, channel: int, plane: int | None = None) -> ValuePyramid:
        return self._open(channel_file(self.path, channel, plane if self.description.planes > 1 else None))


class ChannelBackend:
    """Without a `display`, each channel has the window that suits this image alone."""

    vendor = "channels"
    background = "#000000"
    tile_size = (STORED_TILE_PX, STORED_TILE_PX)

    def __init__(self, image: StoredImage, display: Display = (), plane: int | None = None) -> None:
        self.image = image
        self.path = image.path
        self.channels = image.description.channels
        self.mpp = image.description.mpp
        self.planes = image.description.planes if plane is None else 1
        self.display = display or display_for(self.channels, ())
        self._plane = plane
        first = image.pyramid(0)
        self.levels: Sequence[Level] = first.levels
        self.bounds = (0, 0, first.levels[0].width, first.levels[0].height)
        self.icc_profile: IccProfile | None = first.icc_profile

    def read_region(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        picture = np.zeros((height, width, 3), np.uint8)
        for index, window in enumerate(self.display):
            if window.shown:
                values = self.image.pyramid(index, self._plane).read(level, x, y, width, height)
                add_channel(picture, values, window)
        return picture

    def through(self, display: Display) -> SlideBackend:
        return ChannelBackend(self.image, display, self._plane)

    def open_plane(self, index: int) -> SlideBackend:
        return ChannelBackend(self.image, self.display, index)

    def read_label(self) -> None:
        """It stays in the original file."""

    def close(self) -> None:
        """No file is kept open."""
