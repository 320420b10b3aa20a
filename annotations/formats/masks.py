"""Label masks: one value for each pixel of the slide."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyvips
import shapely
from numpy.typing import NDArray
from PIL import Image

from annotations.formats.items import BACKGROUND, IGNORE, Item
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import polygons_of, simplified, trace
from coverslip.imaging.sources import damaged, load_image
from coverslip.wording import listed

SUFFIXES = frozenset({".png", ".tif", ".tiff"})
BLOCK_PX = 2048

Image.MAX_IMAGE_PIXELS = None  # our own, higher limit is checked first


def read(path: Path, meanings: Mapping[str, str], *, width: int, height: int, max_pixels: int) -> list[Item]:
    """Outlines for each meaning but background. Values with the same meaning join; an unmapped 0 is unknown."""
    values = _values(path, width, height, max_pixels)
    whole = Window(0, 0, width, height)
    pieces: dict[str, list[shapely.Polygon]] = {}
    for column, row in whole.cells(BLOCK_PX):
        block = values[row * BLOCK_PX : (row + 1) * BLOCK_PX, column * BLOCK_PX : (column + 1) * BLOCK_PX]
        present = np.flatnonzero(np.bincount(block.ravel())).tolist()
        if unmapped := [str(value) for value in present if value and str(value) not in meanings]:
            raise CoverslipError(
                f"the mask has the values {listed(unmapped)}, which have no meaning yet. "
                f"Map each to a class, background or ignore, as in 0=background,{unmapped[0]}=CLASS"
            )
        for name in {meanings[str(value)] for value in present if str(value) in meanings} - {BACKGROUND}:
            chosen = np.isin(block, [value for value in present if meanings.get(str(value)) == name])
            pieces.setdefault(name, []).extend(trace(chosen, 0.5, whole.cell(column, row, BLOCK_PX)))
    items = [
        Item("outline", name, simplified(outline), mapped=True)
        for name in sorted(pieces)
        for outline in polygons_of(shapely.disjoint_subset_union_all(pieces[name]))
    ]
    if any(value.isdigit() and name == BACKGROUND for value, name in meanings.items()):
        items.append(Item("reviewed", BACKGROUND, whole.box, mapped=True))
        if "0" not in meanings and not values.all():
            raise CoverslipError(
                f"the mask has the value 0, which has no meaning yet. Add 0={IGNORE} or 0={BACKGROUND}"
            )
    return items


def _values(path: Path, width: int, height: int, max_pixels: int) -> NDArray[np.integer]:
    try:
        image = load_image(path, max_pixels=max_pixels)
        if (image.width, image.height) != (width, height):
            raise CoverslipError(f"the mask is {image.width} x {image.height} pixels, its slide {width} x {height}")
        if image.bands >= 3 and image.format == "uchar":
            with Image.open(path) as stored:
                if stored.mode == "P":  # libvips would look the colours up, but the index is the label
                    return np.asarray(stored)
        pixels = np.atleast_3d(image.numpy())[..., : image.bands - image.hasalpha()]
    except pyvips.Error as error:
        raise damaged(error) from error
    if pixels.dtype.kind != "u" or (pixels != pixels[..., :1]).any():
        raise CoverslipError("a mask has one whole number for each pixel, but this one has colours or fractions")
    return pixels[..., 0]
