"""Reads any window of a slide, at any scale, as sRGB. A backend decodes the file."""

import math
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from coverslip.imaging.backends.protocol import ChannelSource, FastPlaneSource, Level, SlideBackend
from coverslip.imaging.backends.registry import open_backend
from coverslip.imaging.colour import RGB, apply_transform, flatten_alpha, srgb_transform
from coverslip.imaging.coordinates import Window
from coverslip.imaging.display import ChannelWindow, Display, display_for
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.file_grid import FileGrid
from coverslip.imaging.links import altered_file

COLOUR_HANDLING = "converted to sRGB by the slide's ICC profile, where it has one"
MPP_RANGE = (0.02, 10.0)
LEVEL_TOLERANCE = 1.02  # a level may be this much coarser than the window that is read from it
MAX_SOURCE_PIXELS = 4096**2
MAX_OPEN_SLIDES = 64
MAX_DISPLAYS = 8  # of one slide: the project's, those of a few versions, and those that people are trying

_open_readers: OrderedDict[tuple[object, ...], "SlideReader"] = OrderedDict()
_open_readers_lock = threading.Lock()


def plausible_mpp(mpp: float) -> bool:
    """Whether a microscope can have this pixel size. Many files state a print resolution instead."""
    return MPP_RANGE[0] <= mpp <= MPP_RANGE[1]


class SlideReader:
    """Reads a slide file, or a backend that is already open.

    Of a focal stack, `read` gives the all-in-focus image. Its planes count from 0.
    An image with `channels` is shown through windows that suit it alone, unless `through` or `showing` gives others.
    """

    note = ""  # how the file was understood, where that took a choice
    caveat = ""  # what the file holds that is not shown
    file_grid: FileGrid | None = None  # how the file stores the picture, if it was turned or stretched

    def __init__(self, source: Path | SlideBackend) -> None:
        backend = _open_unaltered(source) if isinstance(source, Path) else source
        self.backend = backend
        self.path = backend.path
        self.width = backend.levels[0].width
        self.height = backend.levels[0].height
        self.planes = backend.planes
        self._scales = [self._exact_scale(level) for level in backend.levels]
        self._srgb_transform = srgb_transform(backend.icc_profile) if backend.icc_profile else None
        self._plane_readers: dict[int, SlideReader] = {}
        self.channels = backend.channels if isinstance(backend, ChannelSource) else ()
        self.display = backend.display if isinstance(backend, ChannelSource) else ()
        self._cached_showing = lru_cache(MAX_DISPLAYS)(partial(_reader_showing, backend))

    @property
    def vendor(self) -> str:
        return self.backend.vendor

    @property
    def coarsest_size(self) -> int:
        """The longer side of the file's smallest level, in its own pixels."""
        coarsest = self.backend.levels[-1]
        return max(coarsest.width, coarsest.height)

    @property
    def stored_tile_size(self) -> tuple[int, int]:
        """The width and height of the file's own tiles; 0 where it has no regular ones."""
        return self.backend.tile_size

    @property
    def is_srgb(self) -> bool:
        """Whether the file's own pixels need no colour conversion."""
        return self._srgb_transform is None

    @property
    def mpp(self) -> float | None:
        """Micrometres per level-0 pixel, unless the file gives none or merely a print resolution."""
        mpp = self.backend.mpp
        return mpp if mpp and plausible_mpp(mpp) else None

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The x, y, width and height of the scanned area."""
        return self.backend.bounds

    def size_at(self, scale: float) -> tuple[int, int] | None:
        """The width and height of the file's level that has exactly this scale, if one has."""
        if scale not in self._scales:
            return None
        level = self.backend.levels[self._scales.index(scale)]
        return level.width, level.height

    def to_srgb(self, pixels: RGB) -> RGB:
        return apply_transform(self._srgb_transform, pixels)

    def read(self, window: Window, *, background: str | None = None) -> RGB:
        """Unscanned areas get the background colour. Beyond the slide's edge the image is mirrored."""
        left = max(0, math.floor(-window.x / window.scale + 1e-6))
        top = max(0, math.floor(-window.y / window.scale + 1e-6))
        right = min(window.width, math.ceil((self.width - window.x) / window.scale))
        bottom = min(window.height, math.ceil((self.height - window.y) / window.scale))
        colour = background or self.backend.background
        if right <= left or bottom <= top:
            return np.full((window.height, window.width, 3), ImageColor.getrgb(colour), np.uint8)
        inside = self._read_inside(window.part(left, top, right - left, bottom - top), colour)
        overhang = ((top, window.height - bottom), (left, window.width - right), (0, 0))
        return np.pad(inside, overhang, "symmetric")

    def through(self, windows: Iterable[ChannelWindow]) -> "SlideReader":
        """A reader that shows each channel through its shared window. An ordinary picture needs none."""
        return self.showing(display_for(self.channels, windows))

    def showing(self, display: Display) -> "SlideReader":
        """A reader with exactly these windows, one for each channel."""
        return self._cached_showing(display) if self.channels else self

    def plane(self, index: int) -> "SlideReader":
        """A reader of one focal plane."""
        if not 0 <= index < self.planes:
            raise IndexError(index)
        if self.planes == 1:
            return self
        if index not in self._plane_readers:
            self._plane_readers[index] = SlideReader(self.backend.open_plane(index))
        return self._plane_readers[index]

    def read_planes(self, window: Window) -> NDArray[np.uint8]:
        """Every focal plane in grey: (planes, height, width)."""
        grey = np.empty((self.planes, window.height, window.width), np.uint8)
        for index in range(self.planes):
            pixels = self._read_plane(index, window)
            grey[index] = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
        return grey

    def close(self) -> None:
        """Release the files. Never close a reader from `open_slide`, which other threads may be using."""
        for reader in self._plane_readers.values():
            reader.close()
        self.backend.close()

    def _read_plane(self, index: int, window: Window) -> NDArray[np.uint8]:
        if self.planes > 1 and self._is_level0_box(window) and isinstance(self.backend, FastPlaneSource):
            return self.backend.read_plane_region(index, int(window.x), int(window.y), window.width, window.height)
        return self.plane(index).read(window)

    def _is_level0_box(self, window: Window) -> bool:
        """Whether the window is made of whole level-0 pixels, all inside the slide."""
        x0, y0, x1, y1 = window.bounds
        is_aligned = window.scale == 1 and x0 % 1 == 0 and y0 % 1 == 0
        is_inside = x0 >= 0 and y0 >= 0 and x1 <= self.width and y1 <= self.height
        return is_aligned and is_inside

    def _read_inside(self, window: Window, background: str) -> RGB:
        level = self._best_level(window.scale)
        level_scale = self._scales[level]
        ratio = window.scale / level_scale
        source_pixels = window.width * window.height * ratio**2
        if source_pixels > MAX_SOURCE_PIXELS and min(window.width, window.height) > 1:
            return self._read_in_quarters(window, background)

        x0, y0, x1, y1 = (edge / level_scale for edge in window.bounds)
        is_aligned = ratio == 1 and x0.is_integer() and y0.is_integer()
        # The resampling filter reaches past the window; without those pixels, neighbouring windows would not match.
        margin = 0 if is_aligned else math.ceil(ratio) + 1
        left = math.floor(x0) - margin
        top = math.floor(y0) - margin
        right = math.ceil(x1) + margin
        bottom = math.ceil(y1) + margin
        source = self._read_level(level, left, top, right, bottom, background)
        if is_aligned:
            return source
        box = (x0 - left, y0 - top, x1 - left, y1 - top)
        resized = Image.fromarray(source).resize((window.width, window.height), Image.Resampling.BILINEAR, box)
        return np.asarray(resized)

    def _best_level(self, scale: float) -> int:
        """The coarsest level that is fine enough for this scale."""
        best = 0
        for level, level_scale in enumerate(self._scales):
            if level_scale <= scale * LEVEL_TOLERANCE:
                best = level
        return best

    def _read_in_quarters(self, window: Window, background: str) -> RGB:
        pixels = np.empty((window.height, window.width, 3), np.uint8)
        size = math.ceil(max(window.width, window.height) / 2)
        for column, row in window.cells(size):
            quarter = self._read_inside(window.cell(column, row, size), background)
            pixels[row * size : (row + 1) * size, column * size : (column + 1) * size] = quarter
        return pixels

    def _read_level(self, level: int, left: int, top: int, right: int, bottom: int, background: str) -> RGB:
        """A box of one level's own pixels, with the edge repeated where the box overhangs."""
        size = self.backend.levels[level]
        x0 = min(max(left, 0), size.width - 1)
        y0 = min(max(top, 0), size.height - 1)
        x1 = min(right, size.width)
        y1 = min(bottom, size.height)
        stored = self.backend.read_region(level, x0, y0, x1 - x0, y1 - y0)
        pixels = self.to_srgb(flatten_alpha(stored, background))
        overhang = ((max(0, y0 - top), bottom - y1), (max(0, x0 - left), right - x1), (0, 0))
        padded = np.pad(pixels, overhang, "edge")
        return padded[max(0, top - y0) :, max(0, left - x0) :]

    def _exact_scale(self, level: Level) -> float:
        """A level shrunk by exactly 4 that lost its odd pixels may be reported as 4.006, and shapes would drift."""
        nearest_power_of_two = 2 ** round(math.log2(level.downsample))
        for scale in (nearest_power_of_two, round(level.downsample)):
            if abs(self.width / scale - level.width) < 1 and abs(self.height / scale - level.height) < 1:
                return float(scale)
        return level.downsample


def _reader_showing(backend: SlideBackend, display: Display) -> SlideReader:
    assert isinstance(backend, ChannelSource)
    return SlideReader(backend.through(display))


def _open_unaltered(path: Path) -> SlideBackend:
    if altered_file(path):
        cause = "one of its files has changed or gone since its import in place; import the original again"
        raise UnreadableSlide(cause, path)
    return open_backend(path)


def open_slide(path: Path) -> SlideReader:
    """A cached reader, shared between threads. Evicted readers are never closed, as another thread may hold one."""
    try:
        status = path.stat()
    except OSError as error:
        raise UnreadableSlide(f"the slide's file cannot be reached ({error.strerror})", path) from error
    key = (path, status.st_ino, status.st_ctime_ns, status.st_size)  # people put new scans under old names
    with _open_readers_lock:
        reader = _open_readers.pop(key, None) or SlideReader(path)
        _open_readers[key] = reader
        if len(_open_readers) > MAX_OPEN_SLIDES:
            _open_readers.popitem(last=False)
        return reader


def evict_deleted_slides() -> bool:
    """Drop the cached readers whose files are gone. Returns whether there were any."""
    with _open_readers_lock:
        readers = dict(_open_readers)
    deleted = [key for key, reader in readers.items() if not os.path.lexists(reader.path)]
    with _open_readers_lock:
        for key in deleted:
            _open_readers.pop(key, None)
    return bool(deleted)
