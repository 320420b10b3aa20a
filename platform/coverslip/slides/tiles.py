"""Pictures of slides for the browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request

from coverslip.accounts.models import User
from coverslip.audit.events import note
from coverslip.imaging.reader import UnreadableSlide, plane_file
from coverslip.imaging.tile_pyramid import open_pyramid
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.queries import first_row
from coverslip.slides.importer import THUMBNAIL_FILE
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint

PLANE = OpenApiParameter("plane", int, description="A focal plane, from 0. Without it, all in focus.")


def picture_response(content: bytes, content_type: str) -> HttpResponse:
    """Only her own browser may keep it, and after a minute has to ask whether she may still see it."""
    return HttpResponse(content, content_type, headers={"Cache-Control": "private, max-age=60, must-revalidate"})


def layout_of(slide: Slide) -> dict[str, Any]:
    """What a browser needs to show the slide's tiles. It holds nothing that names the slide."""
    layout = {field: getattr(slide, field) for field in ("width", "height", "bounds", "mpp", "planes", "caveat")}
    return layout | {"tileSize": open_pyramid(slide.path).tile_px}


@contextmanager
def nameless_errors() -> Iterator[None]:
    """The cause may name the slide's file, which somebody who reads it blind must not learn."""
    try:
        yield
    except UnreadableSlide as error:
        raise UnreadableSlide("This part of the slide is damaged or missing. Please tell an admin.") from error


def picture_file(request: Request, slide: Slide) -> Path:
    """The focal plane that the request asks for or, without one, the all-in-focus picture."""
    if (plane := request.query_params.get("plane")) is None:
        return slide.path
    if plane not in map(str, range(slide.planes)):
        raise Http404
    return plane_file(slide.path, int(plane)) if slide.planes > 1 else slide.path


def tile_response(request: Request, slide: Slide, level: int, column: int, row: int) -> HttpResponse:
    note(request.user, "viewed slide", slide)
    with nameless_errors():
        pyramid = open_pyramid(picture_file(request, slide))
        if not pyramid.has(level, column, row):
            raise Http404
        return picture_response(pyramid.jpeg(level, column, row), "image/jpeg")


def _visible_slide(user_id: int, is_superuser: bool, pk: int) -> QuerySet[Slide]:
    """The query of `fetch`, from plain values, so that its SQL can be remembered."""
    return visible(User(pk=user_id, is_superuser=is_superuser), Slide).filter(pk=pk)


class Tile(Endpoint):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        """There is nothing to choose, and parsing a browser's Accept header takes as long as reading the tile."""
        return JSONRenderer(), JSONRenderer.media_type

    @extend_schema(parameters=[PLANE], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int, level: int, column: int, row: int) -> HttpResponse:
        """A square whose pixels are each 2^level level-0 pixels wide. What lies beyond the slide's edge means nothing.

        All tiles of a slide have one size: that of the scanner's own where they are 200 to 1,024 pixels, else 256.
        """
        slide = first_row(_visible_slide, self.user.pk, self.user.is_superuser, pk)
        return tile_response(request, slide or self.fetch(Slide, pk), level, column, row)


class Thumbnail(Endpoint):
    @extend_schema(responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        slide = self.fetch(Slide, pk)
        note(self.user, "viewed list", Project(pk=slide.project_id))
        return picture_response((slide.folder / THUMBNAIL_FILE).read_bytes(), "image/jpeg")
