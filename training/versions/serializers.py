from rest_framework import serializers

from training.versions.models import ModelVersion


class VersionSerializer(serializers.ModelSerializer):
    class Meta:
        model = ModelVersion
        fields = ["id", "number", "promoted", "verdict", "gate", "card", "evaluation", "created_at"]
