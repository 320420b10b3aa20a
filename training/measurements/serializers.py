"""What the API takes and answers about measurements."""

from typing import Any

from rest_framework import serializers

from coverslip.web.api import FiniteFloatField


class CountsQuerySerializer(serializers.Serializer):
    by = serializers.ChoiceField(["case", "slide"], default="case")
    model_only = serializers.BooleanField(default=False, help_text="Without people's corrections.")


class CellSizeSerializer(serializers.Serializer):
    cell_px = FiniteFloatField(allow_null=True, min_value=8, max_value=2000, help_text="Null: use the measured one.")
    alike = serializers.BooleanField(write_only=True, required=False, help_text="For all slides of this size.")
    measured_px = serializers.FloatField(read_only=True, allow_null=True)


class MeasurementChoicesSerializer(serializers.Serializer):
    inside = serializers.IntegerField(
        required=False,
        allow_null=True,
        help_text="The id of a class, of any project that you may see. Only what lies in its regions is measured.",
    )
    numerator = serializers.ListField(
        child=serializers.IntegerField(), default=list, help_text="With `denominator`, the ids of a ratio's classes."
    )
    denominator = serializers.ListField(child=serializers.IntegerField(), default=list)


class MeasurementTableSerializer(MeasurementChoicesSerializer):
    by = serializers.ChoiceField(["case", "slide"], default="slide")
    file_format = serializers.ChoiceField(["csv", "xlsx"], default="csv", help_text="xlsx has slides and cases.")


class MeasurementExportSerializer(MeasurementChoicesSerializer):
    without_objects = serializers.BooleanField(default=False, help_text="Leave out the row for each object.")


class WaitingSerializer(serializers.Serializer):
    waiting = serializers.IntegerField(help_text="So many slides are still being measured. Ask again.")


class MeasuredRegionSerializer(serializers.Serializer):
    geometry = serializers.JSONField(required=False, help_text="GeoJSON, in level-0 pixels.")
    shape = serializers.UUIDField(required=False, help_text="A shape of this slide, in place of a geometry.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if len(attrs) != 1:
            raise serializers.ValidationError("Give either a geometry or a shape.")
        return attrs


class ObjectSizeSerializer(serializers.Serializer):
    area = serializers.FloatField(allow_null=True, help_text="In `length_unit`, squared.")
    length = serializers.FloatField(allow_null=True)
    width = serializers.FloatField(allow_null=True)


class ClassMeasurementSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    colour = serializers.CharField()
    is_region = serializers.BooleanField(help_text="It has an area and no count.")
    complete = serializers.BooleanField(help_text="If not, `area` and `count` are only what people have drawn.")
    area = serializers.FloatField(allow_null=True)
    share = serializers.FloatField(allow_null=True, help_text="Of the tissue, from 0 to 1.")
    count = serializers.IntegerField(allow_null=True)
    density = serializers.FloatField(allow_null=True)
    fraction = serializers.FloatField(allow_null=True, help_text="Of all counted objects, from 0 to 1.")
    by_people = serializers.IntegerField(help_text="How many of its shapes people have drawn.")


class MeasurementSerializer(serializers.Serializer):
    """A figure that is null is undefined."""

    length_unit = serializers.CharField()
    area_unit = serializers.CharField()
    density_unit = serializers.CharField()
    version = serializers.IntegerField(allow_null=True, help_text="The version whose findings are in the figures.")
    source = serializers.CharField(help_text="Who made the figures.")  # type: ignore[assignment]
    note = serializers.CharField(help_text="What is missing or doubtful.")
    complete = serializers.BooleanField(help_text="A version has judged it, or it is fully annotated.")
    edits = serializers.IntegerField(help_text="The figures have at least this many of the slide's edits in them.")
    size = ObjectSizeSerializer(allow_null=True, help_text="Of the given shape itself.")
    region_area = serializers.FloatField(allow_null=True)
    tissue_area = serializers.FloatField(allow_null=True)
    count = serializers.IntegerField(allow_null=True)
    density = serializers.FloatField(allow_null=True)
    classes = ClassMeasurementSerializer(many=True)
