"""Classes and geometry in the form that QuPath loads. One feature that it dislikes makes it refuse the whole file."""

import re
import zlib
from typing import Any

import numpy as np
import shapely
from PIL import ImageColor
from shapely.geometry.base import BaseGeometry

from annotations.formats.records import BACKGROUND, IGNORE, REJECTED, REVIEWED
from annotations.shapes.geometry import AREA_TYPES, valid_area

SPECIAL_COLOURS = {REVIEWED: "#6dffb3", BACKGROUND: "#6dffb3", REJECTED: "#e8e8e8", IGNORE: "#808080"}
HUES = range(30, 240)  # from orange to blue, which stand out on a magenta stain
UNNAMED = "unnamed"
FINEST_GRID_PX = 1 / 64  # the first power of two above the hundredths that QuPath rounds to


def classification(name: str, colour: str) -> dict[str, Any]:
    """A feature's classification. QuPath needs a colour, so a class without gets one from its name."""
    hue = HUES[zlib.crc32(name.encode()) % len(HUES)]
    colour = colour or SPECIAL_COLOURS.get(name, f"hsv({hue}, 100%, 85%)")
    is_refused = "\n" in name or "\r" in name or not all(level.strip() for level in name.split(":"))
    return {"name": display_name(name) if is_refused else name, "color": ImageColor.getrgb(colour)}


def display_name(name: str) -> str:
    """A class as QuPath spells it. Colons separate its levels, and no level may be blank or have two lines."""
    levels = [level.strip() for level in re.sub(r"[\r\n]+", " ", name).split(":")]
    return ": ".join(filter(None, levels)) or UNNAMED


def loadable_geometry(geometry: BaseGeometry) -> BaseGeometry:
    """The geometry, snapped to a grid if it is an area that is invalid in the single precision that QuPath reads.

    Far into a slide, that precision is about a hundredth of a pixel, so edges that nearly touch come to cross.
    """
    if geometry.geom_type not in (*AREA_TYPES, "GeometryCollection"):
        return geometry
    as_read = shapely.transform(geometry, lambda xy: xy.astype(np.float32).astype(float))
    if geometry.geom_type in AREA_TYPES and geometry.is_valid and as_read.is_valid:
        return geometry
    farthest = np.abs(geometry.bounds).max() + 1  # a pixel more, for the widening below
    grid_px = max(FINEST_GRID_PX, float(np.spacing(np.float32(farthest))))
    snapped = shapely.set_precision(valid_area(geometry), grid_px)
    if snapped.is_empty:  # a sliver is widened, so that no shape goes missing
        snapped = shapely.set_precision(geometry.convex_hull.buffer(2 * grid_px, quad_segs=1), grid_px)
    return snapped
