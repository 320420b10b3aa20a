"""What a reader is shown of a case: where the view starts, the frame around an object, and the locked picture."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from django.http import HttpResponse

from annotations.shapes.geometry import from_geojson
from coverslip.imaging.coordinates import Window
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import open_slide
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response

LOCKED_PX = 2560
SMALLEST_FIELD_PX, SMALLEST_FRAME_PX = 320, 40


def centre_of(geometry: Any) -> tuple[int, int]:
    x0, y0, x1, y1 = from_geojson(geometry).bounds
    return round((x0 + x1) / 2), round((y0 + y1) / 2)


def frame_of(geometry: Any) -> list[float]:
    """x, y, width and height of a box that points the object out without tracing it."""
    x0, y0, x1, y1 = from_geojson(geometry).bounds
    room = 12 + 0.15 * max(x1 - x0, y1 - y0)
    width, height = (max(SMALLEST_FRAME_PX, side + room) for side in (x1 - x0, y1 - y0))
    return [round(value, 1) for value in ((x0 + x1 - width) / 2, (y0 + y1 - height) / 2, width, height)]


def common_field(geometries: Sequence[Any]) -> float:
    """One field for nearly all objects of a study, so that their sizes can be compared."""
    sides = [max(frame_of(geometry)[2:]) for geometry in geometries if geometry]
    return max(SMALLEST_FIELD_PX, 2 * float(np.quantile(sides, 0.9))) if sides else SMALLEST_FIELD_PX


def view_of(slide: Slide, geometry: Any, field: float) -> list[int]:
    """x, y, width and height. It stays on the slide, since the picture beyond the edge is a mirror image."""
    if geometry is None:
        return list(slide.bounds)
    (x, y), side = centre_of(geometry), max(frame_of(geometry)[2:])
    width, height = (min(math.ceil(max(field, 1.2 * side)), most) for most in (slide.width, slide.height))
    left = min(max(0, x - width // 2), slide.width - width)
    top = min(max(0, y - height // 2), slide.height - height)
    return [left, top, width, height]


def view_picture(file: Path, view: Sequence[int]) -> HttpResponse:
    """Encoded afresh from pixels, so that nothing of the file's own comes along."""
    x, y, width, height = view
    scale = max(1.0, max(width, height) / LOCKED_PX)
    pixels = open_slide(file).read(Window(x, y, max(1, int(width / scale)), max(1, int(height / scale)), scale))
    return picture_response(to_jpeg(pixels, quality=95), "image/jpeg")
