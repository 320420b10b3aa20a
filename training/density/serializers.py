"""What the API takes and answers about density maps and hot spots."""

from rest_framework import serializers

from coverslip.web.api import FiniteFloatField


class ChosenClassesSerializer(serializers.Serializer):
    class_id = serializers.ListField(
        child=serializers.IntegerField(),
        required=False,
        help_text="Repeat it for several. Left out: all types of object.",
    )


class DensityQuerySerializer(ChosenClassesSerializer):
    radius = FiniteFloatField(
        required=False, min_value=1, max_value=10_000, help_text="In µm, or in pixels where their size is unknown."
    )


class HotSpotQuerySerializer(ChosenClassesSerializer):
    area = FiniteFloatField(
        default=1, min_value=0.001, max_value=1000, help_text="In mm², or in megapixels where their size is unknown."
    )


class DensityClassSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    is_region = serializers.BooleanField(help_text="Its map shows a share of the area, and no count.")
    is_learnt = serializers.BooleanField(help_text="Unless it is a region, it is one of all types.")


class DensityClassesSerializer(serializers.Serializer):
    classes = DensityClassSerializer(many=True)


class CreditSerializer(serializers.Serializer):
    version = serializers.IntegerField(allow_null=True, help_text="The version whose findings are in it.")
    source = serializers.CharField(help_text="Who made it.")  # type: ignore[assignment]
    complete = serializers.BooleanField(help_text="If not, some of it is only what people have drawn.")
    note = serializers.CharField(help_text="What is missing or doubtful.")


class DensityMapSerializer(CreditSerializer):
    is_share = serializers.BooleanField(help_text="The values are shares of the area, from 0 to 1.")
    unit = serializers.CharField()
    length_unit = serializers.CharField()
    radius = serializers.FloatField(help_text="The one that was used, in `length_unit`.")
    radius_px = serializers.FloatField()
    step_px = serializers.FloatField(help_text="The side of a square of the grid, in level-0 pixels.")
    highest = serializers.FloatField()
    values = serializers.ListField(
        child=serializers.ListField(child=serializers.FloatField()),
        help_text="Rows from the slide's top left corner. Each value is of the circle around the middle of its square.",
    )


class HotSpotSerializer(CreditSerializer):
    geometry = serializers.JSONField(allow_null=True, help_text="GeoJSON, in level-0 pixels. Null if nothing is there.")
    area = serializers.FloatField()
    area_unit = serializers.CharField()
    is_cut = serializers.BooleanField(help_text="The slide has no room for the whole circle, so `area` is smaller.")
    count = serializers.IntegerField(allow_null=True, help_text="Of objects.")
    share = serializers.FloatField(allow_null=True, help_text="Of regions: the share of the circle that they cover.")
