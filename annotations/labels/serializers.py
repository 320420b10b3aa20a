"""Slide labels in the API."""

from rest_framework import serializers

from annotations.labels.models import Label


class LabelSerializer(serializers.ModelSerializer):
    author = serializers.CharField(allow_null=True)
    author_id = serializers.IntegerField(allow_null=True)

    class Meta:
        model = Label
        fields = ["author", "author_id", "answer", "assisted", "created_at"]


class LabelEditSerializer(serializers.Serializer):
    request_id = serializers.UUIDField(required=False)
    answer = serializers.CharField(allow_blank=True, help_text="One of the project's answers; empty withdraws yours.")
