"""What a reader is shown of a case: where the view starts, the frame around an object, and the locked picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.http import HttpResponse

from annotations.shapes.geometry import from_geojson
from coverslip.imaging.coordinates import Window
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import SlideReader
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response

LOCKED_PX = 2560
MIN_FIELD_PX = 320
MIN_FRAME_PX = 40


def object_centre(geometry: Any) -> tuple[int, int]:
    x0, y0, x1, y1 = from_geojson(geometry).bounds
    return round((x0 + x1) / 2), round((y0 + y1) / 2)


def object_frame(geometry: Any) -> list[float]:
    """x, y, width and height of a box that points the object out without tracing it."""
    x0, y0, x1, y1 = from_geojson(geometry).bounds
    padding = 12 + 0.15 * max(x1 - x0, y1 - y0)
    width = max(MIN_FRAME_PX, x1 - x0 + padding)
    height = max(MIN_FRAME_PX, y1 - y0 + padding)
    left = (x0 + x1 - width) / 2
    top = (y0 + y1 - height) / 2
    return [round(value, 1) for value in (left, top, width, height)]


def _frame_side(geometry: Any) -> float:
    _, _, width, height = object_frame(geometry)
    return max(width, height)


def common_field_px(geometries: Sequence[Any]) -> float:
    """The side in pixels of one field of view for nearly all objects of a study, so that their sizes compare."""
    sides = [_frame_side(geometry) for geometry in geometries if geometry]
    if not sides:
        return MIN_FIELD_PX
    return max(MIN_FIELD_PX, 2 * float(np.quantile(sides, 0.9)))


def initial_view(slide: Slide, geometry: Any, field: float) -> list[int]:
    """x, y, width and height of a case's first view.

    It stays on the slide, since the picture beyond the edge is a mirror image.
    """
    if geometry is None:
        return list(slide.bounds)
    x, y = object_centre(geometry)
    side = math.ceil(max(field, 1.2 * _frame_side(geometry)))
    width = min(side, slide.width)
    height = min(side, slide.height)
    left = min(max(0, x - width // 2), slide.width - width)
    top = min(max(0, y - height // 2), slide.height - height)
    return [left, top, width, height]


def locked_view_response(reader: SlideReader, view: Sequence[int]) -> HttpResponse:
    """The view as a JPEG. It is encoded afresh from pixels, so that none of the file's metadata comes along."""
    x, y, width, height = view
    scale = max(1.0, max(width, height) / LOCKED_PX)
    window = Window(x, y, max(1, int(width / scale)), max(1, int(height / scale)), scale)
    pixels = reader.read(window)
    return picture_response(to_jpeg(pixels, quality=95), "image/jpeg")
