"""Responses with a slide's tiles, shared by the endpoints of the viewer, of blind outlining and of reader studies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from coverslip.audit.events import record_activity
from coverslip.imaging.backends.stack_backend import plane_file
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.tile_pyramid import open_pyramid
from coverslip.slides.models import Slide

PLANE_PARAMETER = OpenApiParameter("plane", int, description="A focal plane, from 0. Without it, all in focus.")


def picture_response(content: bytes, content_type: str) -> HttpResponse:
    """A picture that only the user's browser may cache, and for one minute, since access may be taken away."""
    return HttpResponse(content, content_type, headers={"Cache-Control": "private, max-age=60, must-revalidate"})


def tile_layout(slide: Slide) -> dict[str, Any]:
    """What a browser needs to show the slide's tiles. It holds nothing that names the slide."""
    return {
        "width": slide.width,
        "height": slide.height,
        "bounds": slide.bounds,
        "mpp": slide.mpp,
        "planes": slide.planes,
        "caveat": slide.caveat,
        "tileSize": open_pyramid(slide.path).tile_px,
    }


@contextmanager
def hide_file_names_in_errors() -> Iterator[None]:
    """Replace the message of a reading error, which may name the slide's file to a user who reads it blind."""
    try:
        yield
    except UnreadableSlide as error:
        raise UnreadableSlide("This part of the slide is damaged or missing. Please tell an admin.") from error


def picture_file(request: Request, slide: Slide) -> Path:
    """The focal plane that the request asks for or, without one, the all-in-focus picture."""
    plane = request.query_params.get("plane")
    if plane is None:
        return slide.path
    if plane not in map(str, range(slide.planes)):
        raise Http404
    return plane_file(slide.path, int(plane)) if slide.planes > 1 else slide.path


def tile_response(request: Request, slide: Slide, level: int, column: int, row: int) -> HttpResponse:
    record_activity(request.user, "viewed slide", slide)
    with hide_file_names_in_errors():
        pyramid = open_pyramid(picture_file(request, slide))
        if not pyramid.has(level, column, row):
            raise Http404
        return picture_response(pyramid.jpeg(level, column, row), "image/jpeg")
