"""Coverslip's routes and one more, for bare Deep Zoom tiles."""

import io
from functools import cache

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
from openslide import OpenSlide
from openslide.deepzoom import DeepZoomGenerator

from coverslip.slides.models import Slide
from coverslip_site import urls


@cache
def deep_zoom(pk: int, tile_px: int) -> DeepZoomGenerator:
    """On the same grid as Coverslip's tiles and without overlap, which is the fastest that it gets."""
    return DeepZoomGenerator(OpenSlide(Slide.objects.get(pk=pk).path), tile_px, overlap=0)


def bare_tile(request: HttpRequest, pk: int, tile_px: int, level: int, column: int, row: int) -> HttpResponse:
    """No session, no permission, no colour management, and Pillow's default quality of 75."""
    generator = deep_zoom(pk, tile_px)
    tile = generator.get_tile(generator.level_count - 1 - level, (column, row))
    encoded = io.BytesIO()
    tile.save(encoded, "JPEG")
    return HttpResponse(encoded.getvalue(), "image/jpeg")


BARE_ROUTE = "bare/<int:pk>/<int:tile_px>/<int:level>/<int:column>/<int:row>/"
urlpatterns = [path(BARE_ROUTE, login_not_required(bare_tile)), *urls.urlpatterns]
