"""What the network makes of the surroundings of an example or a place, worked out when a search needs it."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip.slides.models import Slide
from training.assist.resources import Memory, encoder_turn
from training.assist.similar.encoder import load_encoder
from training.assist.similar.extent import widest_radius
from training.assist.similar.levels import CELL_PX
from training.assist.view import open_picture
from training.methods.arrays import Features, Values

CELLS_ACROSS = 9
SIDE_PX = CELLS_ACROSS * CELL_PX
MIDDLE = CELLS_ACROSS // 2

_memory = Memory[Values](40, lambda cells: cells.nbytes)


@dataclass(frozen=True)
class Look:
    """The `vector` of an object, and those of the `surroundings`."""

    vector: Values
    surroundings: Features


def window_around(x: float, y: float, scale: float) -> Window:
    half = SIDE_PX * scale / 2
    return Window(x - half, y - half, SIDE_PX, SIDE_PX, scale)


def cells_around(slide: Slide, x: float, y: float, scale: float) -> Values:
    """The vectors of a square of cells, the middle one of which lies on the point."""
    reader = open_picture(slide)
    window = window_around(x, y, scale)
    key = (slide.path, reader.display, window)  # not the reader, which would keep an erased slide's file open
    return _memory.encoded(key, lambda: load_encoder().describe(reader.read(window)[None])[0])


def look_of(slide: Slide, area: BaseGeometry, scale: float) -> Look:
    """The mean over the area, turned and mirrored in all eight ways, since tissue has no up or down."""
    centre = area.centroid if area.contains(area.centroid) else shapely.Point(widest_radius(area).coords[0])
    window = window_around(centre.x, centre.y, scale)
    mask = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    part, inside = rasterize(area, window)
    mask[part] = inside
    mask[SIDE_PX // 2, SIDE_PX // 2] = 1  # an area may be too small to hold any pixel
    coverage = cv2.resize(mask, (CELLS_ACROSS, CELLS_ACROSS), interpolation=cv2.INTER_AREA)
    pictures = _all_ways(open_picture(slide).read(window))
    with encoder_turn:
        cells = load_encoder().describe(pictures)
    vectors = cells.reshape(-1, cells.shape[-1])
    return Look(np.average(vectors, axis=0, weights=_all_ways(coverage).ravel() ** 2), vectors)


def _all_ways(picture: Values) -> Values:
    turned = [np.rot90(picture, turns) for turns in range(4)]
    return np.stack(turned + [np.flipud(way) for way in turned])
