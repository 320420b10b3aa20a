"""How far the object at a place reaches, as the click-to-outline tool sees it."""

import math

import shapely
from shapely.geometry.base import BaseGeometry

from coverslip.errors import InstallationFault
from coverslip.imaging.raster import valid_polygons
from coverslip.slides.models import Slide
from training.assist.outline.frames import CLOSE_UP_PX, MIN_SCALE
from training.assist.outline.loading import slide_picture
from training.assist.outline.outliner import Outliner
from training.assist.outline.prompts import Click, Prompt
from training.assist.similar.levels import pixel_size

USUAL_SIZE_UM = 8.0  # of what a point or a line marks, where nothing tells
LARGEST_MARKED = 6  # in usual sizes; a larger outline around a point is of its surroundings
VIEWED_SIZE_PX = 40  # an object is outlined at the zoom at which it is about this large


def widest_radius(area: BaseGeometry) -> shapely.LineString:
    """From the centre of the largest circle that fits into the area to its edge."""
    return shapely.maximum_inscribed_circle(shapely.MultiPolygon(valid_polygons(area)))


def size_of(geometry: BaseGeometry) -> float:
    """The side of a square of the same area; for a long and thin object, twice its width."""
    width = 2 * widest_radius(geometry).length
    return min(math.sqrt(geometry.area), 2 * width)


def outline_at(slide: Slide, x: float, y: float, size: float) -> BaseGeometry | None:
    """None unless a whole object is found. Raises `InstallationFault` without the tool's weights."""
    outliner = Outliner(slide_picture(slide))
    prompt = Prompt((Click(x, y),))
    scale = max(MIN_SCALE, size / VIEWED_SIZE_PX)
    frame = outliner.frame_for(prompt.bounds, scale, CLOSE_UP_PX, VIEWED_SIZE_PX)
    found = outliner.outline(prompt, frame)
    return found.area if found and not found.is_cut else None


def extent_of(slide: Slide, geometry: BaseGeometry) -> BaseGeometry:
    """The area that a shape stands for."""
    if geometry.area:
        return geometry
    usual_size = USUAL_SIZE_UM / pixel_size(slide)
    if isinstance(geometry, shapely.Point):
        try:
            outline = outline_at(slide, geometry.x, geometry.y, usual_size)
        except InstallationFault:
            outline = None
        if outline and size_of(outline) <= LARGEST_MARKED * usual_size:
            return outline
    return geometry.buffer(usual_size / 2)
