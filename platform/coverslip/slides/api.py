"""Endpoints for a slide's pictures: tiles, the thumbnail and crops."""

from contextlib import suppress

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request

from coverslip.accounts.models import User
from coverslip.audit.events import record_activity
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import open_slide
from coverslip.projects.access import visible
from coverslip.projects.models import Project
from coverslip.queries import first_row
from coverslip.slides.crops import MAX_SIDE_PX
from coverslip.slides.importer import THUMBNAIL_FILE, read_thumbnail
from coverslip.slides.models import Slide
from coverslip.slides.tiles import (
    PLANE_PARAMETER,
    WINDOWS_PARAMETER,
    open_picture,
    picture_response,
    slide_picture_response,
    tile_response,
)
from coverslip.web.api import Endpoint

CROP_PX = 224


def _visible_slide(user_id: int, is_superuser: bool, pk: int) -> QuerySet[Slide]:
    """The query of `fetch`, from plain values, so that `first_row` compiles it only once."""
    return visible(User(pk=user_id, is_superuser=is_superuser), Slide).filter(pk=pk)


class Tile(Endpoint):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        """There is nothing to choose, and parsing a browser's Accept header takes as long as reading the tile."""
        return JSONRenderer(), JSONRenderer.media_type

    @extend_schema(parameters=[PLANE_PARAMETER, WINDOWS_PARAMETER], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int, level: int, column: int, row: int) -> HttpResponse:
        """A square whose pixels are each 2^level level-0 pixels wide. What lies beyond the slide's edge means nothing.

        All tiles of a slide have one size: that of the scanner's own where they are 200 to 1,024 pixels, else 256.
        """
        slide = first_row(_visible_slide, self.user.pk, self.user.is_superuser, pk)
        if slide is None:
            slide = self.fetch(Slide, pk)  # for its error
        return tile_response(request, slide, level, column, row)


class Thumbnail(Endpoint):
    @extend_schema(responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        slide = self.fetch(Slide, pk)
        record_activity(self.user, "viewed list", Project(pk=slide.project_id))
        if slide.channels:
            with suppress(UnreadableSlide):  # it may have come in an archive without its files
                reader = open_slide(slide.path).through(slide.project.windows)
                return slide_picture_response(request, slide, lambda: to_jpeg(read_thumbnail(reader)))
        return picture_response((slide.folder / THUMBNAIL_FILE).read_bytes(), "image/jpeg")


class CropQuerySerializer(serializers.Serializer):
    x = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    y = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    side = serializers.IntegerField(min_value=1, max_value=MAX_SIDE_PX, default=CROP_PX)


class Crop(Endpoint):
    @extend_schema(parameters=[CropQuerySerializer], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """A square of level-0 pixels, given by its corner and side, as a picture of 224 x 224."""
        slide = self.fetch(Slide, pk)
        square = self.query(CropQuerySerializer)
        record_activity(self.user, "viewed crops", slide)
        window = Window(square["x"], square["y"], CROP_PX, CROP_PX, square["side"] / CROP_PX)
        reader = open_picture(request, slide)
        return slide_picture_response(request, slide, lambda: to_jpeg(reader.read(window)))
