from rest_framework import serializers

from coverslip.api import FiniteFloat
from coverslip.jobs.api import JobSerializer
from training.methods.interface import PRESETS
from training.models import ModelVersion, Prediction, Round


class VersionSerializer(serializers.ModelSerializer):
    class Meta:
        model = ModelVersion
        fields = ["id", "number", "promoted", "verdict", "gate", "card", "evaluation", "created_at"]


class RoundJobSerializer(JobSerializer):
    """A job without its result, which for a round names cases."""

    state = serializers.CharField()

    class Meta(JobSerializer.Meta):
        fields = [name for name in JobSerializer.Meta.fields if name != "result"]


class RoundSerializer(serializers.ModelSerializer):
    job = RoundJobSerializer()
    version = VersionSerializer(allow_null=True)

    class Meta:
        model = Round
        fields = [
            "id", "number", "method", "preset", "seed", "minutes", "options", "automatic", "effort", "reserved",
            "summary", "plans", "skipped", "curves", "job", "followed_by", "version",
        ]  # fmt: skip


class OverlayRequestSerializer(serializers.Serializer):
    version = serializers.IntegerField(min_value=1, max_value=2**31 - 1, help_text="Its number.")


class NewRoundSerializer(serializers.Serializer):
    preset = serializers.ChoiceField(PRESETS, required=False)
    method = serializers.CharField(required=False)
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    minutes = FiniteFloat(
        required=False, min_value=0.01, max_value=10**6, help_text="Fit a network's training into this time."
    )
    options = serializers.DictField(
        child=serializers.CharField(allow_blank=True, max_length=1000), required=False, help_text="The method's own."
    )


class ProblemSerializer(serializers.Serializer):
    message = serializers.CharField()
    remedy = serializers.CharField()
    slide_id = serializers.IntegerField(allow_null=True)


class ReadinessSerializer(serializers.Serializer):
    problems = ProblemSerializer(many=True)
    seconds = serializers.DictField(child=serializers.FloatField(), help_text="The expected time of each preset.")
    summary = serializers.CharField(help_text="What it would learn from and be measured on, in sentences.")
    test_cases = serializers.IntegerField(help_text="How many cases it would reserve as test cases first.")
    made_at = serializers.DateTimeField(allow_null=True, help_text="Set in a large project, where a job works it out.")
    pending = serializers.BooleanField(help_text="Such a job is under way. Until the first has ended, all is empty.")


class ReservationSerializer(serializers.Serializer):
    cases = serializers.ListField(child=serializers.IntegerField(), allow_empty=False, help_text="All proposed ids.")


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

    class Meta:
        model = Prediction
        fields = [
            "id", "version", "promoted", "validated", "calibrated", "by_field", "targets", "scale", "levels",
            "regions", "regions_done", "call", "reason", "score", "class_scores", "counts",
        ]  # fmt: skip


class OutsideFilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    mpp = FiniteFloat(required=False, allow_null=True, help_text="Micrometres per pixel, for files that state none.")
    stain = serializers.CharField(required=False, allow_blank=True)
    pages = serializers.CharField(required=False, allow_blank=True, help_text="As when importing slides.")
    masks = serializers.BooleanField(required=False)
    manifest = serializers.FileField(required=False, help_text="Files and their cases, for one call for each case.")
    cell_px = FiniteFloat(required=False, allow_null=True, min_value=8, max_value=2000, help_text="A cell's diameter.")
    objects = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="Annotation files whose objects are classified, in place of the version's own findings.",
    )
    mapping = serializers.CharField(required=False, allow_blank=True, help_text="NAME=ignore,... for `objects`.")
