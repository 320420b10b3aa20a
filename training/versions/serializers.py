"""The serializer of model versions."""

from rest_framework import serializers

from coverslip.record_fields import RecordSerializerField
from training.versions.models import ModelVersion


class VersionSerializer(serializers.ModelSerializer):
    card = RecordSerializerField()
    evaluation = RecordSerializerField(help_text="Metrics, tables and mistakes on the validation cases.")

    discarded = serializers.BooleanField(read_only=True, help_text="An old automatic draft, whose model was deleted.")

    class Meta:
        model = ModelVersion
        fields = ["id", "number", "promoted", "discarded", "verdict", "gate", "card", "evaluation", "created_at"]
