"""What a backend must provide. Scaling, colour conversion and edges are left to `SlideReader`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from coverslip.imaging.channels import StoredChannel
from coverslip.imaging.colour import IccProfile
from coverslip.imaging.display import Display
from coverslip.imaging.stored_tiles import StoredLevel


@dataclass(frozen=True)
class Level:
    """One resolution of a slide. `downsample` is the width of its pixels in level-0 pixels."""

    width: int
    height: int
    downsample: float


class SlideBackend(Protocol):
    """An open slide file, which several threads read at once. What cannot be decoded raises `UnreadableSlide`."""

    path: Path
    vendor: str
    """The name of the file's format, such as "aperio"."""
    levels: Sequence[Level]
    """Finest first. The first one is the size of the slide."""
    bounds: tuple[int, int, int, int]
    """The x, y, width and height of the scanned area, in level-0 pixels."""
    mpp: float | None
    """Micrometres per level-0 pixel, as the file states it."""
    planes: int
    """The number of focal planes. With more than one, `read_region` gives the all-in-focus image."""
    icc_profile: IccProfile | None
    background: str
    """The colour of unscanned areas, as #rrggbb."""
    tile_size: tuple[int, int]
    """The width and height of the file's own tiles, or zeros if it has no regular ones."""

    def read_region(self, level: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        """RGB or RGBA in the file's own colours, transparent where nothing was scanned.

        The box is in the pixels of that level, and always lies inside it.
        """

    def open_plane(self, index: int) -> "SlideBackend":
        """A backend for one focal plane, counted from 0. It is called only if there are several."""

    def read_label(self) -> NDArray[np.uint8] | None:
        """The photograph of the label or else of the whole glass, as RGB. It may name the patient."""

    def close(self) -> None: ...


@runtime_checkable
class ChannelSource(Protocol):
    """A backend that keeps the image's own values, and needs display windows to make a picture of them."""

    channels: tuple[StoredChannel, ...]
    display: Display

    def through(self, display: Display) -> SlideBackend:
        """A backend that shows the same image through these windows."""


@runtime_checkable
class JpegTileSource(Protocol):
    """An optional shortcut for a backend whose JPEG tiles can go to the browser without being decoded."""

    def jpeg_levels(self, tile_px: int) -> list[StoredLevel]:
        """The levels that are stored as a plain grid of square JPEG tiles of this size."""


@runtime_checkable
class FastPlaneSource(Protocol):
    """An optional shortcut for a backend that reads its focal planes faster than through `open_plane`."""

    def read_plane_region(self, index: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        """A box inside level 0 of one plane, in grey or sRGB: (height, width, 1 or 3)."""
