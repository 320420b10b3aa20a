"""Opens a file as an import would, and reads back what was stored."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from coverslip.imaging.backends.channel_backend import StoredImage
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.coordinates import Window
from coverslip.imaging.sources import find_sources


def letter_f(width=301, height=523):
    """A picture in which any flip, turn or swap of colours shows."""
    pixels = np.full((height, width, 3), (245, 240, 235), np.uint8)
    pixels[20 : height - 40, 30:70] = pixels[20:60, 30 : width - 30] = (180, 40, 120)
    pixels[height // 2 : height // 2 + 40, 30 : width // 2] = (40, 60, 180)
    return pixels


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


def converted(path, tmp_path=None, pages=""):
    [source] = find_sources([path])
    source.check(max_bytes=10**10)
    folder = Path(tempfile.mkdtemp(prefix=".", dir=tmp_path or path.parent))
    return prepare(replace(source, pages=pages), folder / "pyramid.tif", max_pixels=10**8)


def whole(reader):
    return reader.read(Window(0, 0, reader.width, reader.height))


def values(reader, channel=0, plane=0):
    """The stored values of an image that keeps them."""
    return StoredImage(reader.path).pyramid(channel, plane).read(0, 0, 0, reader.width, reader.height).squeeze()


def difference(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(float) - expected).mean()
