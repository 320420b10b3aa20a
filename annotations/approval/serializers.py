"""Decisions and feedback in the API."""

from rest_framework import serializers

from annotations.approval.models import MAX_REMARK_LENGTH, Decision, Feedback
from annotations.shapes.serializers import MAX_INTEGER, ShapeSerializer

MOST_AT_ONCE = 500


class SeenShapeSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    version = serializers.IntegerField(min_value=1, max_value=MAX_INTEGER, help_text="The one that you saw.")
    class_id = serializers.IntegerField(
        min_value=0, max_value=MAX_INTEGER, required=False, help_text="Approve it as this class."
    )


class SeenLabelSerializer(serializers.Serializer):
    id = serializers.IntegerField(min_value=1, max_value=2**63 - 1, help_text="To reopen it, send the same id again.")
    answer = serializers.CharField(max_length=60, required=False, help_text="Correct it to this answer.")


class DecisionSerializer(serializers.Serializer):
    decision = serializers.ChoiceField(Decision.choices)
    remark = serializers.CharField(
        max_length=MAX_REMARK_LENGTH, allow_blank=True, required=False, help_text="Returning needs one."
    )
    shapes = serializers.ListField(child=SeenShapeSerializer(), max_length=MOST_AT_ONCE, required=False)
    labels = serializers.ListField(child=SeenLabelSerializer(), max_length=MOST_AT_ONCE, required=False)


class RefusedDecisionSerializer(serializers.Serializer):
    id = serializers.CharField()
    detail = serializers.CharField()


class DecidedSerializer(serializers.Serializer):
    shapes = ShapeSerializer(many=True)
    labels = serializers.ListField(child=serializers.IntegerField())
    refused = RefusedDecisionSerializer(many=True)


class FeedbackSerializer(serializers.ModelSerializer):
    reviewer = serializers.CharField(allow_null=True)
    trainee = serializers.CharField(allow_null=True)
    before = ShapeSerializer(source="shape_before", allow_null=True, help_text="As he handed it in.")
    after = ShapeSerializer(source="shape_after", allow_null=True)
    label_before = serializers.CharField(allow_null=True)
    label_after = serializers.CharField(allow_null=True)

    class Meta:
        model = Feedback
        fields = [
            "id",
            "outcome",
            "remark",
            "reviewer",
            "trainee",
            "created_at",
            "before",
            "after",
            "label_before",
            "label_after",
        ]
