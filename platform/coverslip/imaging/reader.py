"""Reads any window of a slide, at any scale, as sRGB."""

import io
import math
import os
import threading
from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
import openslide
import pyvips
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageColor

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.links import altered_file

RGB = NDArray[np.uint8]
COLOUR_HANDLING = "converted to sRGB by the slide's ICC profile, where it has one"
MPP_RANGE = (0.02, 10.0)
LEVEL_TOLERANCE = 1.02
MAX_SOURCE_PIXELS = 4096**2
OPEN_SLIDES = 64
STACK_SUFFIX, IN_FOCUS_FILE = ".stack", "in-focus.tif"

_tile_cache = openslide.OpenSlideCache(128 * 2**20)
_open: OrderedDict[tuple[object, ...], "SlideReader"] = OrderedDict()
_open_lock = threading.Lock()
pyvips.cache_set_max(0)  # the cache goes by file name, and would serve a replaced file's old pixels


class UnreadableSlide(CoverslipError):
    def __init__(self, cause: str, path: Path | None = None) -> None:
        super().__init__(cause)
        self.path = path


def plausible_mpp(mpp: float) -> bool:
    return MPP_RANGE[0] <= mpp <= MPP_RANGE[1]


def plane_file(in_focus: Path, index: int) -> Path:
    return in_focus.with_name(f"plane-{index}.tif")


def conversion_to_srgb(profile: ImageCms.ImageCmsProfile | bytes) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB under whatever name."""
    if isinstance(profile, bytes):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    intent = ImageCms.Intent(ImageCms.getDefaultIntent(profile))
    conversion = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), "RGB", "RGB", intent)
    colours = np.indices((18, 18, 18)).reshape(3, 1, -1).T * 15
    converted = np.asarray(conversion.apply(Image.fromarray(colours.astype(np.uint8))))
    return conversion if np.abs(converted - colours).max() > 1 else None


def _flattened(rgba: Image.Image, background: str) -> RGB:
    if (pixels := np.asarray(rgba))[..., 3].min() == 255:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), np.uint8)
    image = Image.new("RGB", rgba.size, background)
    image.paste(rgba, mask=rgba)
    return np.asarray(image)


class SlideReader:
    """Of a focal stack, `read` gives the all-in-focus picture. Its planes count from 0."""

    note = ""  # how the file was understood, where that took a choice
    caveat = ""  # what the file holds that is not shown

    def __init__(self, path: Path) -> None:
        if altered := altered_file(path):
            raise UnreadableSlide(
                f"{altered} has changed or gone since its import in place; import the original again", path
            )
        self.path = path
        self._slide = self._connect()
        self.width, self.height = self._slide.dimensions
        self._properties = dict(self._slide.properties)
        self._scales = [self._level_scale(level) for level in range(self._slide.level_count)]
        self._background = "#" + self._properties.get("openslide.background-color", "FFFFFF")
        self._to_srgb = conversion_to_srgb(self._slide.color_profile) if self._slide.color_profile else None
        stacked = path.name == IN_FOCUS_FILE and path.parent.suffix == STACK_SUFFIX
        self.planes = max(1, len(list(path.parent.glob("plane-*.tif")))) if stacked else 1
        self._planes: dict[int, SlideReader] = {}

    @property
    def vendor(self) -> str:
        return self._properties["openslide.vendor"]

    @property
    def coarsest_size(self) -> int:
        return max(self._slide.level_dimensions[-1])

    @property
    def stored_tile_size(self) -> tuple[int, int]:
        """The width and height of the file's own tiles; 0 where it has no regular ones."""
        width, height = (
            int(self._properties.get(f"openslide.level[0].tile-{side}", 0)) for side in ("width", "height")
        )
        return width, height

    @property
    def is_srgb(self) -> bool:
        """Whether the file's own pixels need no colour conversion."""
        return self._to_srgb is None

    @property
    def mpp(self) -> float | None:
        """Micrometres per level-0 pixel, unless the file gives none or merely a print resolution."""
        mpp = float(self._properties.get("openslide.mpp-x", 0))
        return mpp if plausible_mpp(mpp) else None

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The x, y, width and height of the scanned area."""
        whole = {"x": 0, "y": 0, "width": self.width, "height": self.height}
        x, y, width, height = (int(self._properties.get(f"openslide.bounds-{key}", whole[key])) for key in whole)
        return x, y, width, height

    def size_at(self, scale: float) -> tuple[int, int] | None:
        """The width and height of the file's level that has exactly this scale, if one has."""
        return self._slide.level_dimensions[self._scales.index(scale)] if scale in self._scales else None

    def to_srgb(self, pixels: RGB) -> RGB:
        return np.asarray(self._to_srgb.apply(Image.fromarray(pixels))) if self._to_srgb else pixels

    def read(self, window: Window, *, background: str | None = None) -> RGB:
        """Unscanned areas get the background colour. Beyond the slide's edge the picture is mirrored."""
        left = max(0, math.floor(-window.x / window.scale + 1e-6))
        top = max(0, math.floor(-window.y / window.scale + 1e-6))
        right = min(window.width, math.ceil((self.width - window.x) / window.scale))
        bottom = min(window.height, math.ceil((self.height - window.y) / window.scale))
        colour = background or self._background
        if right <= left or bottom <= top:
            return np.full((window.height, window.width, 3), ImageColor.getrgb(colour), np.uint8)
        inside = self._read_inside(window.part(left, top, right - left, bottom - top), colour)
        return np.pad(inside, ((top, window.height - bottom), (left, window.width - right), (0, 0)), "symmetric")

    def plane(self, index: int) -> "SlideReader":
        """A reader of one focal plane."""
        if not 0 <= index < self.planes:
            raise IndexError(index)
        if self.planes > 1 and index not in self._planes:
            self._planes[index] = SlideReader(plane_file(self.path, index))
        return self._planes.get(index, self)

    def read_planes(self, window: Window) -> NDArray[np.uint8]:
        """Every focal plane in grey: (planes, height, width)."""
        grey = np.empty((self.planes, window.height, window.width), np.uint8)
        x0, y0, x1, y1 = window.bounds
        as_stored = window.scale == 1 and x0 % 1 == y0 % 1 == 0 <= min(x0, y0, self.width - x1, self.height - y1)
        for index in range(self.planes):
            if as_stored and self.planes > 1:  # several times as fast as through OpenSlide's RGBA
                image = pyvips.Image.tiffload(str(plane_file(self.path, index)))
                pixels = image.crop(int(x0), int(y0), window.width, window.height).numpy()
                pixels = pixels.reshape(window.height, window.width, -1)
            else:
                pixels = self.plane(index).read(window)
            grey[index] = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
        return grey

    def _read_inside(self, window: Window, background: str) -> RGB:
        fine_enough = [level for level, scale in enumerate(self._scales) if scale <= window.scale * LEVEL_TOLERANCE]
        level = max(fine_enough, default=0)
        ratio = window.scale / self._scales[level]
        if window.width * window.height * ratio**2 > MAX_SOURCE_PIXELS and min(window.width, window.height) > 1:
            return self._read_in_quarters(window, background)

        x0, y0, x1, y1 = (edge / self._scales[level] for edge in window.bounds)
        aligned = ratio == 1 and x0.is_integer() and y0.is_integer()
        # The resampling filter reaches past the window; without those pixels, neighbouring windows would not match.
        reach = 0 if aligned else math.ceil(ratio) + 1
        left, top = math.floor(x0) - reach, math.floor(y0) - reach
        source = self._read_level(level, left, top, math.ceil(x1) + reach, math.ceil(y1) + reach, background)
        if aligned:
            return source
        box = (x0 - left, y0 - top, x1 - left, y1 - top)
        return np.asarray(Image.fromarray(source).resize((window.width, window.height), Image.Resampling.BILINEAR, box))

    def _read_in_quarters(self, window: Window, background: str) -> RGB:
        pixels = np.empty((window.height, window.width, 3), np.uint8)
        size = math.ceil(max(window.width, window.height) / 2)
        for column, row in window.cells(size):
            part = self._read_inside(window.cell(column, row, size), background)
            pixels[row * size : (row + 1) * size, column * size : (column + 1) * size] = part
        return pixels

    def _read_level(self, level: int, left: int, top: int, right: int, bottom: int, background: str) -> RGB:
        """A box of one level's own pixels, with the edge repeated where the box overhangs."""
        width, height = self._slide.level_dimensions[level]
        x0, y0 = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        x1, y1 = min(right, width), min(bottom, height)
        downsample = self._slide.level_downsamples[level]
        try:
            rgba = self._slide.read_region((round(x0 * downsample), round(y0 * downsample)), level, (x1 - x0, y1 - y0))
        except openslide.OpenSlideError as error:
            self._slide = self._connect()  # after one bad tile, a handle fails for good
            raise UnreadableSlide(f"part of the image is damaged ({error})", self.path) from error
        pixels = self.to_srgb(_flattened(rgba, background))
        overhang = ((max(0, y0 - top), bottom - y1), (max(0, x0 - left), right - x1), (0, 0))
        return np.pad(pixels, overhang, "edge")[max(0, top - y0) :, max(0, left - x0) :]

    def _level_scale(self, level: int) -> float:
        """OpenSlide reports 4.006 for a level shrunk by exactly 4 that lost its odd pixels; that would drift."""
        reported = self._slide.level_downsamples[level]
        width, height = self._slide.level_dimensions[level]
        for exact in (2 ** round(math.log2(reported)), round(reported)):
            if abs(self.width / exact - width) < 1 and abs(self.height / exact - height) < 1:
                return float(exact)
        return reported

    def _connect(self) -> openslide.OpenSlide:
        try:
            slide = openslide.OpenSlide(self.path)
        except openslide.OpenSlideError as error:
            raise UnreadableSlide(f"the slide file is damaged or incomplete ({error})", self.path) from error
        slide.set_cache(_tile_cache)
        return slide


def open_slide(path: Path) -> SlideReader:
    """A reader shared between threads. Evicted readers are never closed here, as another thread may hold one."""
    try:
        status = path.stat()
    except OSError as error:
        raise UnreadableSlide(f"the slide's file cannot be reached ({error.strerror})", path) from error
    key = path, status.st_ino, status.st_ctime_ns, status.st_size  # people put new scans under old names
    with _open_lock:
        reader = _open.pop(key, None) or SlideReader(path)
        _open[key] = reader
        if len(_open) > OPEN_SLIDES:
            _open.popitem(last=False)
        return reader


def drop_vanished_readers() -> bool:
    """Whether there were any whose files are gone."""
    with _open_lock:
        readers = dict(_open)
    vanished = [key for key, reader in readers.items() if not os.path.lexists(reader.path)]
    with _open_lock:
        for key in vanished:
            _open.pop(key, None)
    return bool(vanished)
