"""How far the object at a place reaches, as the click-to-outline tool sees it."""

import math

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson
from coverslip.errors import InstallationFault
from coverslip.slides.models import Slide
from training.assist.outline import handlers
from training.assist.outline.prompts import Click, Prompt
from training.assist.outline.services import OutlineQuestion
from training.assist.similar.levels import pixel_size
from training.assist.view import View

USUAL_SIZE_UM = 8.0  # of what a point or a line marks, where nothing tells
LARGEST_MARKED = 6  # in usual sizes; a larger outline around a point is of its surroundings
VIEWED_SIZE_PX = 40  # an object is outlined at the zoom at which it is about this large
VIEW_PX = 448


def size_of(geometry: BaseGeometry) -> float:
    """The side of a square of the same area; for a long and thin object, twice its width."""
    width = 2 * shapely.maximum_inscribed_circle(geometry).length
    return min(math.sqrt(geometry.area), 2 * width)


def outline_at(slide: Slide, x: float, y: float, size: float) -> BaseGeometry | None:
    """Raises `InstallationFault` without the tool's weights."""
    scale = max(0.5, size / VIEWED_SIZE_PX)
    reach = scale * VIEW_PX / 2
    bounds = (max(0, x - reach), max(0, y - reach), min(slide.width, x + reach), min(slide.height, y + reach))
    answer = handlers.outline(OutlineQuestion(View(slide.pk, bounds, scale), Prompt((Click(x, y),))))
    return from_geojson(answer.geometry) if answer.geometry else None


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
