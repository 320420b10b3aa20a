"""Small square pictures of places on slides, for galleries and strips."""

from dataclasses import dataclass

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from coverslip.audit.events import note
from coverslip.imaging.coordinates import Bounds, Window
from coverslip.imaging.jpeg import to_jpeg
from coverslip.imaging.reader import open_slide
from coverslip.slides.models import Slide
from coverslip.slides.tiles import picture_response
from coverslip.web.api import Endpoint

PICTURE_PX = 224
USUAL_SIDE_UM, USUAL_SIDE_PX, MAX_SIDE_PX = 44, 160, 16384


@dataclass(frozen=True)
class Frame:
    """A square of level-0 pixels."""

    slide_id: int
    x: int
    y: int
    side: int

    @classmethod
    def around(cls, slide: Slide, bounds: Bounds, usual: float | None = None) -> "Frame":
        """All at one scale, except for what would not fit."""
        x0, y0, x1, y1 = bounds
        usual = usual or (USUAL_SIDE_UM / slide.mpp if slide.mpp else USUAL_SIDE_PX)
        side = round(min(max(usual, 32, 1.2 * (x1 - x0), 1.2 * (y1 - y0)), slide.width, slide.height, MAX_SIDE_PX))
        x = min(max(0, round((x0 + x1 - side) / 2)), slide.width - side)
        return cls(slide.pk, x, min(max(0, round((y0 + y1 - side) / 2)), slide.height - side), side)

    @property
    def picture(self) -> str:
        return f"/api/slides/{self.slide_id}/crop/?x={self.x}&y={self.y}&side={self.side}"

    @property
    def link(self) -> str:
        half = self.side // 2
        return f"/slides/{self.slide_id}/#x={self.x + half}&y={self.y + half}&scale={self.side / 400:.3g}"


class CropQuerySerializer(serializers.Serializer):
    x = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    y = serializers.IntegerField(min_value=0, max_value=10**9, default=0)
    side = serializers.IntegerField(min_value=1, max_value=MAX_SIDE_PX, default=PICTURE_PX)


class Crop(Endpoint):
    @extend_schema(parameters=[CropQuerySerializer], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int) -> HttpResponse:
        """A square of level-0 pixels, given by its corner and side, as a picture of 224 x 224."""
        slide, square = self.fetch(Slide, pk), self.query(CropQuerySerializer)
        note(self.user, "viewed crops", slide)
        window = Window(square["x"], square["y"], PICTURE_PX, PICTURE_PX, square["side"] / PICTURE_PX)
        return picture_response(to_jpeg(open_slide(slide.path).read(window)), "image/jpeg")
