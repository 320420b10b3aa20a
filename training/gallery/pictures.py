"""The picture of a shape in the gallery, which holds all of it however large it is."""

from typing import Any, NamedTuple

from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import to_geojson
from coverslip.slides.crops import CropSquare
from coverslip.slides.models import Slide

STEPS_ACROSS = 500  # no picture shows finer detail of an outline than this


class Picture(NamedTuple):
    url: str
    frame: CropSquare
    """The square that the picture fits into."""
    outline: Any
    """As GeoJSON."""


def picture_of(slide: Slide, geometry: BaseGeometry, usual_side: float | None = None) -> Picture:
    """A crop around the geometry or, if no crop can hold that, the whole slide."""
    x0, y0, x1, y1 = geometry.bounds
    frame = CropSquare.around(slide, geometry.bounds, usual_side)
    url = frame.picture
    if max(x1 - x0, y1 - y0) > frame.side:
        x, y, width, height = slide.bounds
        side = max(width, height)
        frame = CropSquare(slide.pk, x + (width - side) // 2, y + (height - side) // 2, side)
        url = thumbnail_url(slide)
    return Picture(url, frame, to_geojson(geometry.simplify(frame.side / STEPS_ACROSS)))


def thumbnail_url(slide: Slide) -> str:
    return f"/api/slides/{slide.pk}/thumbnail/"
