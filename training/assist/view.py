"""The part of a slide that somebody is looking at."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Bounds
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.slides.models import Slide
from coverslip.slides.windows import parse_display
from coverslip.web.api import FiniteFloatField
from coverslip.wording import counted

MAX_COORDINATE = 1e8
MAX_SCREEN_PX = 16_384


@dataclass(frozen=True)
class View:
    """`bounds` are in level-0 pixels and lie inside the slide. `scale` is the level-0 pixels to a screen pixel.

    A `plane` of None is the all-in-focus picture. `windows` are as in a tile's address, or empty for the project's.
    """

    slide_id: int
    bounds: Bounds
    scale: float
    plane: int | None = None
    windows: str = ""


def coordinate_field() -> FiniteFloatField:
    return FiniteFloatField(min_value=-MAX_COORDINATE, max_value=MAX_COORDINATE)


class ViewSerializer(serializers.Serializer):
    bounds = serializers.ListField(
        child=coordinate_field(), min_length=4, max_length=4, help_text="x0, y0, x1 and y1, in level-0 pixels."
    )
    scale = FiniteFloatField(min_value=0.001, max_value=1e5, help_text="Level-0 pixels to a pixel of the screen.")
    plane = serializers.IntegerField(allow_null=True, required=False, min_value=0, help_text="Null: all in focus.")
    windows = serializers.CharField(allow_blank=True, required=False, help_text="As in the address of a tile.")


def view_of(slide: Slide, fields: dict[str, Any]) -> View:
    """The view that a `ViewSerializer` has validated, cut to the slide."""
    x0, y0, x1, y1 = fields["bounds"]
    bounds = (max(0, x0), max(0, y0), min(slide.width, x1), min(slide.height, y1))
    shorter_side, longer_side = sorted([bounds[2] - bounds[0], bounds[3] - bounds[1]])
    if shorter_side <= 0:
        raise CoverslipError("The view shows nothing of the slide.")
    if longer_side / fields["scale"] > MAX_SCREEN_PX:
        raise CoverslipError(f"A view can be at most {MAX_SCREEN_PX:,} screen pixels wide or high.")
    plane = fields.get("plane")
    if plane is not None and plane >= slide.planes:
        raise CoverslipError(f"The slide has {counted(slide.planes, 'plane')}, and they count from 0.")
    return View(slide.pk, bounds, fields["scale"], plane, fields.get("windows", ""))


def open_picture(slide: Slide, plane: int | None = None, windows: str = "") -> SlideReader:
    """A reader of what the viewer shows. Readers are cached, so the same picture gives the same object."""
    reader = open_slide(slide.path)
    if windows and reader.channels:
        reader = reader.showing(parse_display(windows, reader.channels))
    else:
        reader = reader.through(slide.project.windows)
    return reader if plane is None else reader.plane(plane)
