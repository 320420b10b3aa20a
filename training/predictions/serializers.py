"""Serializers of predictions, and of the requests for them."""

from rest_framework import serializers

from coverslip.web.api import FiniteFloatField
from training.predictions.class_names import current_names, renamed_counts
from training.predictions.models import Prediction


class OverlayRequestSerializer(serializers.Serializer):
    version = serializers.IntegerField(min_value=1, max_value=2**31 - 1, help_text="Its number.")


class PredictionSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="version.number")
    promoted = serializers.BooleanField(source="version.promoted")
    validated = serializers.BooleanField(source="version.validated")
    calibrated = serializers.BooleanField(source="version.card.call_rule.calibrated")
    by_field = serializers.BooleanField(
        source="version.scores_by_field", help_text="Its score is of the densest field, not of all the tissue."
    )
    targets = serializers.ListField(
        child=serializers.IntegerField(), source="version.map_ids", help_text="The class ids of its maps, in order."
    )
    class_ids = serializers.SerializerMethodField(help_text="The classes that it has learnt to find.")
    map_only_ids = serializers.ListField(
        child=serializers.IntegerField(),
        source="version.map_only_ids",
        help_text="Those that are stretches of tissue and no targets. They are not counted.",
    )
    finds_marks = serializers.BooleanField(
        source="version.card.finds_marks", help_text="A point or a box stands for one of its objects."
    )
    score = serializers.FloatField(source="call_score", allow_null=True, help_text="Null without a call.")
    counts = serializers.SerializerMethodField()

    class Meta:
        model = Prediction
        fields = [
            "id",
            "version",
            "promoted",
            "validated",
            "calibrated",
            "by_field",
            "targets",
            "class_ids",
            "map_only_ids",
            "finds_marks",
            "scale",
            "levels",
            "regions",
            "regions_done",
            "call",
            "reason",
            "score",
            "class_scores",
            "counts",
        ]

    def get_class_ids(self, prediction: Prediction) -> list[int]:
        version = prediction.version
        found_ids = version.found_ids
        taught_map_ids = [class_id for class_id in version.map_ids if class_id in found_ids]
        return list(dict.fromkeys([*version.target_ids, *taught_map_ids]))

    def get_counts(self, prediction: Prediction) -> dict[str, int]:
        if not prediction.counts:
            return {}
        return renamed_counts(prediction.counts, current_names(prediction.version))


class OutsideFilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    mpp = FiniteFloatField(
        required=False, allow_null=True, help_text="Micrometres per pixel, for files that state none."
    )
    stain = serializers.CharField(required=False, allow_blank=True)
    pages = serializers.CharField(required=False, allow_blank=True, help_text="As when importing slides.")
    masks = serializers.BooleanField(required=False)
    manifest = serializers.FileField(required=False, help_text="Files and their cases, for one call for each case.")
    cell_px = FiniteFloatField(
        required=False, allow_null=True, min_value=8, max_value=2000, help_text="A cell's diameter."
    )
    objects = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="Annotation files whose objects are classified, in place of the version's own findings.",
    )
    mapping = serializers.CharField(required=False, allow_blank=True, help_text="NAME=ignore,... for `objects`.")
