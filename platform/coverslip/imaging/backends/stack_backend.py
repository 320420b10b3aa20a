"""Reads a focal stack as an import stores it: a folder with a pyramid for each plane, and an all-in-focus one."""

from pathlib import Path

import numpy as np
import pyvips
from numpy.typing import NDArray

from coverslip.imaging.backends.openslide_backend import OpenSlideBackend
from coverslip.imaging.backends.protocol import SlideBackend

STACK_SUFFIX = ".stack"
IN_FOCUS_FILE = "in-focus.tif"

pyvips.cache_set_max(0)  # the cache goes by file name, and would serve a replaced file's old pixels


def is_stack(path: Path) -> bool:
    return path.name == IN_FOCUS_FILE and path.parent.suffix == STACK_SUFFIX


def plane_file(in_focus: Path, index: int) -> Path:
    return in_focus.with_name(f"plane-{index}.tif")


class StackBackend(OpenSlideBackend):
    """`path` is the all-in-focus file. A stack of one plane has no other."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        plane_files = list(path.parent.glob("plane-*.tif"))
        self.planes = max(1, len(plane_files))

    def open_plane(self, index: int) -> SlideBackend:
        return OpenSlideBackend(plane_file(self.path, index))

    def read_plane_region(self, index: int, x: int, y: int, width: int, height: int) -> NDArray[np.uint8]:
        """Several times as fast as through OpenSlide's RGBA."""
        image = pyvips.Image.tiffload(str(plane_file(self.path, index)))
        return image.crop(x, y, width, height).numpy().reshape(height, width, -1)
