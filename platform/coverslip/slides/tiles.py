"""Responses with a slide's tiles, shared by the endpoints of the viewer, of blind outlining and of reader studies."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.http import Http404, HttpResponse
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from coverslip.audit.events import record_activity
from coverslip.imaging.backends.stack_backend import plane_file
from coverslip.imaging.display import ChannelWindow, display_for
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.imaging.tile_pyramid import open_pyramid, pyramid_of
from coverslip.slides.models import Slide
from coverslip.slides.windows import parse_display

PLANE_PARAMETER = OpenApiParameter("plane", int, description="A focal plane, from 0. Without it, all in focus.")
WINDOWS_PARAMETER = OpenApiParameter(
    "windows",
    str,
    description="LOW_HIGH_RRGGBB or `off` for each channel, joined by commas. Without it, the project's windows.",
)


def picture_response(content: bytes, content_type: str) -> HttpResponse:
    """A picture that only the user's browser may cache, and for one minute, since access may be taken away."""
    return HttpResponse(content, content_type, headers={"Cache-Control": "private, max-age=60, must-revalidate"})


def slide_picture_response(request: Request, slide: Slide, render: Callable[[], bytes]) -> HttpResponse:
    """A JPEG of the slide in its project's windows. They can change, so a browser asks before it uses its copy."""
    if not slide.channels:
        return picture_response(render(), "image/jpeg")
    display = display_for(slide.channels, slide.project.windows)
    etag = f'"{hashlib.sha256(repr((slide.sha256, display)).encode()).hexdigest()[:24]}"'
    response = get_conditional_response(request, etag) or HttpResponse(render(), "image/jpeg")
    response["ETag"] = etag
    response["Cache-Control"] = "private, no-cache"
    return response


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


def open_picture(request: Request, slide: Slide, fixed_windows: Sequence[ChannelWindow] | None = None) -> SlideReader:
    """The focal plane that the request asks for or, without one, the all-in-focus picture.

    It has the `fixed_windows` of a study, or else those that the request asks for, or else the project's.
    """
    plane = request.query_params.get("plane")
    if plane is not None and plane not in map(str, range(slide.planes)):
        raise Http404
    if not slide.channels:
        return open_slide(plane_file(slide.path, int(plane)) if plane and slide.planes > 1 else slide.path)
    reader = open_slide(slide.path)
    if fixed_windows is not None:
        reader = reader.through(fixed_windows)
    elif "windows" in request.query_params:
        reader = reader.showing(parse_display(request.query_params["windows"], reader.channels))
    else:
        reader = reader.through(slide.project.windows)
    return reader.plane(int(plane)) if plane else reader


def tile_response(
    request: Request,
    slide: Slide,
    level: int,
    column: int,
    row: int,
    fixed_windows: Sequence[ChannelWindow] | None = None,
) -> HttpResponse:
    def render() -> bytes:
        with hide_file_names_in_errors():
            pyramid = pyramid_of(open_picture(request, slide, fixed_windows))
            if not pyramid.has(level, column, row):
                raise Http404
            return pyramid.jpeg(level, column, row)

    record_activity(request.user, "viewed slide", slide)
    if fixed_windows is not None or "windows" in request.query_params:
        return picture_response(render(), "image/jpeg")
    return slide_picture_response(request, slide, render)
