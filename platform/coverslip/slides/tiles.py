"""Pictures of slides for the browser. Level n has a scale of exactly 2^n, whatever levels the file has."""

import io
from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema
from PIL import Image
from rest_framework.request import Request

from coverslip.api import Endpoint
from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import open_slide
from coverslip.slides.importing import THUMBNAIL_FILE
from coverslip.slides.models import Slide

TILE_PX = 256


def picture_response(content: bytes, content_type: str) -> HttpResponse:
    """Only the person's own browser may keep it."""
    return HttpResponse(content, content_type, headers={"Cache-Control": "private, max-age=3600"})


def layout_of(slide: Slide) -> dict[str, Any]:
    """What a browser needs to show the slide's tiles. It holds nothing that names the slide."""
    return {field: getattr(slide, field) for field in ("width", "height", "bounds", "mpp")} | {"tileSize": TILE_PX}


def tile_response(slide: Slide, level: int, column: int, row: int) -> HttpResponse:
    if level > (max(slide.width, slide.height) // TILE_PX).bit_length():
        raise Http404
    span = TILE_PX << level
    if column * span >= slide.width or row * span >= slide.height:
        raise Http404
    pixels = open_slide(slide.path).read(Window(column * span, row * span, TILE_PX, TILE_PX, 2**level))
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=90, subsampling=0)
    return picture_response(encoded.getvalue(), "image/jpeg")


class Tile(Endpoint):
    @extend_schema(responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int, level: int, column: int, row: int) -> HttpResponse:
        """256 x 256 pixels, each 2^level level-0 pixels wide. What lies beyond the slide's edge means nothing."""
        return tile_response(self.fetch(Slide, pk), level, column, row)


class Thumbnail(Endpoint):
    @extend_schema(responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        return picture_response((self.fetch(Slide, pk).folder / THUMBNAIL_FILE).read_bytes(), "image/jpeg")
