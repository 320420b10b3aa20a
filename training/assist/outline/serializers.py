from typing import Any

from rest_framework import serializers

from coverslip.errors import CoverslipError
from coverslip.slides.models import Slide
from training.assist.outline.prompts import Click, Prompt
from training.assist.view import ViewSerializer, coordinate_field

MAX_CLICKS = 50


class OutlinePrepareSerializer(serializers.Serializer):
    view = ViewSerializer()


class OutlineReadySerializer(serializers.Serializer):
    ready = serializers.BooleanField(help_text="Whether a click in the view is answered without waiting.")


class OutlineClickSerializer(serializers.Serializer):
    x = coordinate_field()
    y = coordinate_field()
    inside = serializers.BooleanField(help_text="False: this place does not belong to the object.")


class OutlinePromptSerializer(serializers.Serializer):
    view = ViewSerializer()
    class_id = serializers.IntegerField(allow_null=True, required=False, help_text="The selected class.")
    points = serializers.ListField(
        child=OutlineClickSerializer(), required=False, max_length=MAX_CLICKS, help_text="All clicks, oldest first."
    )
    box = serializers.ListField(
        child=coordinate_field(),
        min_length=4,
        max_length=4,
        allow_null=True,
        required=False,
        help_text="x0, y0, x1 and y1 of a box around the object.",
    )


class ClickedOutlineSerializer(serializers.Serializer):
    geometry = serializers.JSONField(allow_null=True, help_text="A GeoJSON Polygon or MultiPolygon, or null.")
    model_version = serializers.IntegerField(allow_null=True, help_text="Set if the project's model had a part in it.")
    note = serializers.CharField(help_text="A sentence to show, or empty.")


def prompt_of(slide: Slide, fields: dict[str, Any]) -> Prompt:
    """The prompt that an `OutlinePromptSerializer` has validated, with its box cut to the slide."""
    clicks = tuple(Click(**point) for point in fields.get("points", []))
    for click in clicks:
        if not (0 <= click.x <= slide.width and 0 <= click.y <= slide.height):
            raise CoverslipError("The click lies outside the slide.")
    if not fields.get("box"):
        if not any(click.inside for click in clicks):
            raise CoverslipError("Click inside the object, or drag a box around it.")
        return Prompt(clicks)
    x0, x1 = sorted(fields["box"][0::2])
    y0, y1 = sorted(fields["box"][1::2])
    box = (max(0, x0), max(0, y0), min(slide.width, x1), min(slide.height, y1))
    if box[2] <= box[0] or box[3] <= box[1]:
        raise CoverslipError("The box holds nothing of the slide.")
    return Prompt(clicks, box)
