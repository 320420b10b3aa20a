"""An image squeezed into 8 bits by its own maximum, pixel for pixel as version 0.1.0 stored it.

The models of that version, and all that learn only from its slides, know no other input.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np

from coverslip.imaging.backends.channel_backend import StoredImage
from coverslip.imaging.backends.stack_backend import IN_FOCUS_FILE, STACK_SUFFIX
from coverslip.imaging.conversion import camera
from coverslip.imaging.conversion.pyramid_writer import TILE_PX, finite_floats
from coverslip.imaging.conversion.source_image import Band, SourceImage
from coverslip.imaging.conversion.stack_writer import write_stack
from coverslip.storage.checksums import CACHE_FOLDER

CHANNEL_COUNTS = (1, 3)  # one is grey or RGB, and three are red, green and blue


def cached_8_bit_copy(path: Path) -> Path:
    """The copy of the image whose description is at `path`. It is made when it is first needed."""
    folder = path.parent.parent / CACHE_FOLDER / f"{path.parent.stem}{STACK_SUFFIX}"
    if not folder.exists():
        with filelock.FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                unfinished = folder.with_suffix(".unfinished")
                shutil.rmtree(unfinished, ignore_errors=True)
                write_8_bit_copy(path, unfinished)
                unfinished.rename(folder)
    return folder / IN_FOCUS_FILE


def write_8_bit_copy(path: Path, folder: Path) -> Path:
    """Returns the file to open."""
    stored = StoredImage(path)
    image = _as_one_picture(stored)
    if stored.description.is_plain_picture:
        pixels = image.width * image.height
        camera.convert_to_pyramid(stored.pyramid(0).path, folder / IN_FOCUS_FILE, max_pixels=pixels, progress=_ignore)
        return folder / IN_FOCUS_FILE
    scale = _shared_scaling(image)

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        return map(scale, image.read_bands(plane, channel))

    return write_stack(replace(image, dtype=np.dtype(np.uint8), read_bands=read_bands), folder, progress=_ignore)


def _ignore(_share_done: float) -> None:
    pass


def _as_one_picture(stored: StoredImage) -> SourceImage:
    description = stored.description
    first = stored.pyramid(0)
    whole = first.levels[0]
    channels = range(3 if len(description.channels) >= 3 else 1)

    def read_bands(plane: int, _channel: int) -> Iterator[Band]:
        for top in range(0, whole.height, TILE_PX):
            box = (0, top, whole.width, min(TILE_PX, whole.height - top))
            yield np.concatenate([stored.pyramid(channel, plane).read(0, *box) for channel in channels], axis=2)

    return SourceImage(whole.width, whole.height, first.dtype, read_bands, description.planes, mpp=description.mpp)


def _shared_scaling(image: SourceImage) -> Callable[[Band], Band]:
    """A function that turns a band of any plane into 8 bits."""
    is_unsigned = image.dtype.kind == "u"
    low = 0.0
    high = 0.0
    for plane in range(image.planes):
        for band in image.read_bands(plane, 0):
            values = band if is_unsigned else finite_floats(band)
            low = min(low, float(values.min()))
            high = max(high, float(values.max()))
    if is_unsigned:
        shift = camera.camera_bit_depth(int(high)) - 8
        return lambda band: (band >> shift).astype(np.uint8)
    gain = 255 / (high - low) if high > low else 255.0
    return lambda band: ((finite_floats(band) - low) * gain).round().astype(np.uint8)
