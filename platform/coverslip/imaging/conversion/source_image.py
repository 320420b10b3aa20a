"""An image to convert. The reader of a format only describes its file as one; the writers do the rest."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.channels import Channel
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.file_grid import UPRIGHT, FileGrid

Band = NDArray[Any]  # whole rows of an image: (rows, width, samples)


@dataclass(frozen=True)
class SourceImage:
    """An ordinary picture, in grey or RGB, or one with `channels`, as in fluorescence. Nothing is decoded yet."""

    width: int
    height: int
    dtype: np.dtype[Any]
    """Any type of integer or float. Values are given as the file has them, never scaled."""
    read_bands: Callable[[int, int], Iterator[Band]]
    """Takes a plane and a channel, both from 0, and streams their rows from the top, in bands of any height.

    A channel has one sample. An ordinary picture is asked for channel 0, and has one sample, or three for RGB.
    It may be called again for the same pixels. What cannot be decoded raises `UnreadableSlide`.
    """
    planes: int = 1
    channels: tuple[Channel, ...] = ()
    mpp: float | None = None
    """The width of a pixel in micrometres."""
    mpp_y: float | None = None
    """Its height, if the file states that. Pixels are made square before they are written."""
    orientation: int = UPRIGHT
    """The tag of TIFF and EXIF, if the rows are not upright yet. They are turned before they are written."""
    file_grid: FileGrid | None = None
    """How the file stores the picture, if it has been turned or stretched."""
    lossy: bool = False
    """Whether the file has lost detail to compression already, so that a large 8-bit picture may be stored as JPEG."""
    icc_profile: bytes | None = None
    """Of an RGB picture whose values are not sRGB."""
    note: str = ""
    """How the file was understood, where that took a choice."""
    caveat: str = ""
    """What the file holds that is left out."""

    @property
    def keeps_values(self) -> bool:
        """Whether it is stored with its own values and shown through display windows, and not as an 8-bit picture."""
        return bool(self.channels) or self.dtype != np.uint8


def join_planes(images_by_name: Mapping[str, SourceImage]) -> SourceImage:
    """A focal stack from images of one plane each. It has the first pixel size that one of them states."""
    images = list(images_by_name.values())
    first_name = next(iter(images_by_name))
    first = images[0]
    for name, image in images_by_name.items():
        if (image.width, image.height) != (first.width, first.height):
            sizes = f"{_describe_size(first_name, first)}, but {_describe_size(name, image)}"
            raise UnreadableSlide(f"its planes differ in size: {sizes}")
        if image.dtype != first.dtype:
            raise UnreadableSlide(f"its planes differ in bit depth: compare {first_name} and {name}")
        if image.channels != first.channels:
            raise UnreadableSlide(f"its planes differ in their channels: compare {first_name} and {name}")

    def read_bands(plane: int, channel: int) -> Iterator[Band]:
        return images[plane].read_bands(0, channel)

    scaled = next((image for image in images if image.mpp), first)
    lossy = all(image.lossy for image in images)
    return replace(first, read_bands=read_bands, planes=len(images), mpp=scaled.mpp, mpp_y=scaled.mpp_y, lossy=lossy)


def _describe_size(name: str, image: SourceImage) -> str:
    return f"{name} has {image.width} x {image.height} pixels"
