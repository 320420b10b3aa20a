"""The serializers of rounds, and of requests for one."""

from rest_framework import serializers

from coverslip.jobs.api import JobSerializer
from coverslip.record_fields import RecordSerializerField
from coverslip.web.api import FiniteFloatField
from training.methods.interface import PRESETS
from training.rounds.models import Round
from training.versions.serializers import VersionSerializer


class RoundJobSerializer(JobSerializer):
    """A job without its result, which for a round names cases."""

    state = serializers.CharField()

    class Meta(JobSerializer.Meta):
        fields = [name for name in JobSerializer.Meta.fields if name != "result"]


class RoundSerializer(serializers.ModelSerializer):
    job = RoundJobSerializer()
    plans = RecordSerializerField(help_text="For each part that trains.")
    version = VersionSerializer(allow_null=True)

    class Meta:
        model = Round
        fields = [
            "id",
            "number",
            "method",
            "preset",
            "seed",
            "minutes",
            "options",
            "automatic",
            "effort",
            "reserved",
            "summary",
            "plans",
            "skipped",
            "curves",
            "job",
            "followed_by",
            "version",
        ]


class NewRoundSerializer(serializers.Serializer):
    preset = serializers.ChoiceField(PRESETS, required=False)
    method = serializers.CharField(required=False)
    seed = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    minutes = FiniteFloatField(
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
