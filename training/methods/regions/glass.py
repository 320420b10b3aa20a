"""Finding the empty glass on training slides, so that nobody has to draw it.

Only wide, blank stretches that reach the slide's edge count. Fat, lumina and clefts are left to the strokes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.raster import trace
from training.methods.arrays import Mask, Plane
from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.dense.magnification import ASSUMED_MPP

# Glass has room for a circle of this radius, which a fat cell has not. A small image asks for less.
CLEAR_RADIUS_UM = 75.0
CLEAR_RADIUS_OF_IMAGE = 1 / 6
EDGE_MARGIN_PX = 2  # of the tissue mask
# Slides are searched until their tissue masks have this many pixels: some whole slides, or many small images.
SEARCHED_PIXELS = 40_000_000
# A class with this share of its area on glass looks like glass.
GLASSY_SHARE = 0.35
CACHED_SLIDES = 4096


@dataclass(frozen=True)
class Glass:
    """The glass of each slide that has any. If it `is_a_class`, a class looks like it, and none is given."""

    by_example: dict[Example, BaseGeometry]
    is_a_class: bool = False

    def added_to(self, example: Example) -> Example:
        """The example with its glass as a fully annotated region, which lies under all that people have drawn."""
        if example not in self.by_example:
            return example
        marks = [Mark("reviewed", None, self.by_example[example]), *example.marks]
        return replace(example, load_marks=lambda: marks, state=(example.state, "glass"))


def find_glass(data: Dataset) -> Glass:
    """The glass of the training slides, whose marks must be areas."""
    searched = {}
    pixels = 0
    for example in data.train:
        searched[example], mask_pixels = _open_glass(example.image)
        pixels += mask_pixels
        if pixels >= SEARCHED_PIXELS:
            break
    if any(_share_on_glass(name, searched) > GLASSY_SHARE for name in data.targets):
        return Glass({}, is_a_class=True)
    return Glass({example: glass for example, glass in searched.items() if not glass.is_empty})


def _share_on_glass(name: str, glass_by_example: dict[Example, BaseGeometry]) -> float:
    drawn = 0.0
    on_glass = 0.0
    for example, glass in glass_by_example.items():
        shapes: Sequence[BaseGeometry] = [mark.geometry for mark in example.marks if mark.name == name]
        drawn += sum(shape.area for shape in shapes)
        on_glass += sum((shape & glass).area for shape in shapes if glass.intersects(shape))
    return on_glass / drawn if drawn else 0.0


@lru_cache(CACHED_SLIDES)
def _open_glass(image: SlideImage) -> tuple[BaseGeometry, int]:
    """The slide's glass, and the number of pixels that were looked at."""
    tissue = image.tissue()
    radius_level0 = CLEAR_RADIUS_UM / (image.mpp or ASSUMED_MPP)
    radius_level0 = min(radius_level0, CLEAR_RADIUS_OF_IMAGE * min(image.width, image.height))
    radius = max(radius_level0 / tissue.window.scale, EDGE_MARGIN_PX + 1)
    centres = _distance_to(tissue.mask) > radius
    clear = _distance_to(centres) <= radius - EDGE_MARGIN_PX
    outer = _reaching_the_edge(clear)
    outlines = trace(outer, 0.5, tissue.window) if outer.any() else []
    glass = shapely.MultiPolygon(outlines).simplify(tissue.window.scale)
    shapely.prepare(glass)
    return glass, tissue.mask.size


def _distance_to(mask: Mask) -> Plane:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def _reaching_the_edge(mask: Mask) -> Mask:
    _, components = cv2.connectedComponents(np.pad(mask, 1, constant_values=True).astype(np.uint8))
    return np.asarray(components[1:-1, 1:-1] == components[0, 0])
