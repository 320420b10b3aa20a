"""Slide labels in the API."""

from rest_framework import serializers

from annotations.labels.models import Label
from annotations.shapes.models import Approval


class LabelSerializer(serializers.ModelSerializer):
    author = serializers.CharField(allow_null=True)
    author_id = serializers.IntegerField(allow_null=True)
    approval = serializers.ChoiceField(Approval.choices, help_text="Only approved labels count.")
    consensus = serializers.CharField(
        source="slide.label", help_text="The slide's label: the majority's, or `disputed`."
    )

    class Meta:
        model = Label
        fields = ["id", "slide", "author", "author_id", "answer", "approval", "assisted", "created_at", "consensus"]


class LabelEditSerializer(serializers.Serializer):
    request_id = serializers.UUIDField(required=False)
    answer = serializers.CharField(allow_blank=True, help_text="One of the project's answers; empty withdraws yours.")
    replaces = serializers.CharField(
        required=False, allow_blank=True, help_text="Your answer as you last saw it. If it has changed, you get a 409."
    )


class LabelConflictSerializer(serializers.Serializer):
    detail = serializers.CharField()
    labels = LabelSerializer(many=True)


class LabelQuerySerializer(serializers.Serializer):
    slide = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        max_length=100,
        help_text="Only those of these slides.",
    )
