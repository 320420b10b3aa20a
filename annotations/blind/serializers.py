"""Assignments, layers and comparisons in the API."""

from rest_framework import serializers

from annotations.blind.agreement import disputed_share
from annotations.blind.models import DIFFERENCES, AssignedSlide, Assignment, Compared, ConsensusRule, Layer, Patch
from annotations.shapes.serializers import MAX_INTEGER
from coverslip.web.api import FiniteFloatField


def _id_list_field() -> serializers.ListField:
    return serializers.ListField(child=serializers.IntegerField(min_value=0, max_value=MAX_INTEGER), default=list)


class NewAssignmentSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=100)
    instructions = serializers.CharField(required=False, allow_blank=True, max_length=2000)
    people = _id_list_field()
    classes = _id_list_field()
    compares = serializers.ChoiceField(Compared.choices, required=False, help_text="Default: areas.")
    reach_um = FiniteFloatField(min_value=0.1, max_value=1000, required=False, help_text="For objects. Default: 5.")


class AssignmentSerializer(serializers.ModelSerializer):
    class Meta:
        model = Assignment
        fields = [
            "id", "project", "name", "instructions", "people", "classes", "compares", "reach_um", "stage", "rule",
            "job", "created_at",
        ]  # fmt: skip


class AssignSlidesSerializer(serializers.Serializer):
    slides = serializers.ListField(child=serializers.IntegerField(), allow_empty=False)
    box = serializers.ListField(
        child=FiniteFloatField(min_value=-1e9, max_value=1e9),
        min_length=4,
        max_length=4,
        required=False,
        help_text="x0, y0, x1, y1. Without it or `reviewed`, the whole slide.",
    )
    corners = serializers.ListField(
        child=FiniteFloatField(min_value=-1e9, max_value=1e9),
        min_length=8,
        max_length=8,
        required=False,
        help_text="In place of `box`, the x and y of each of the four corners of a turned view, in their order.",
    )
    reviewed = serializers.BooleanField(required=False, help_text="Each slide's present fully annotated regions.")


class AssignedSlideSerializer(serializers.ModelSerializer):
    disputed_share = serializers.SerializerMethodField()

    class Meta:
        model = AssignedSlide
        fields = ["id", "slide", "area", "tally", "disputed_share", "adopted"]

    def get_disputed_share(self, assigned: AssignedSlide) -> float | None:
        return disputed_share(assigned) if assigned.tally else None


class ProgressSerializer(serializers.Serializer):
    user_id = serializers.IntegerField(source="user.pk")
    user = serializers.CharField()
    finished = serializers.IntegerField()
    begun = serializers.IntegerField(help_text="Slides with edits that are not finished.")
    seen_before = serializers.IntegerField(help_text="Slides that she had edited, or seen a prediction of.")


class DiceSerializer(serializers.Serializer):
    estimate = serializers.FloatField(allow_null=True)
    n = serializers.IntegerField(help_text="Cases.")
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)
    cases = serializers.DictField(child=serializers.FloatField(), help_text="Under ten cases, in place of an interval.")
    reason = serializers.CharField(help_text="Why it is undefined.")


class PairAgreementSerializer(serializers.Serializer):
    class_id = serializers.IntegerField(source="shape_class.pk", allow_null=True, help_text="Empty: any class.")
    class_name = serializers.CharField(source="shape_class", allow_null=True)
    a = serializers.CharField(allow_null=True, help_text="Empty: all pairs together.")
    b = serializers.CharField(allow_null=True)
    dice = DiceSerializer(help_text="Where objects are compared, the F1 score.")
    same_class = DiceSerializer(allow_null=True, help_text="For any class: the share of matched objects classed alike.")


class AdoptionSerializer(serializers.Serializer):
    rule = serializers.ChoiceField(ConsensusRule.choices)


class LayerSerializer(serializers.ModelSerializer):
    stage = serializers.CharField(source="assigned.assignment.stage")

    class Meta:
        model = Layer
        fields = ["id", "edits", "finished", "stage"]


class FinishSerializer(serializers.Serializer):
    finished = serializers.BooleanField()


class MapQuerySerializer(serializers.Serializer):
    map = serializers.ChoiceField([DIFFERENCES, *ConsensusRule.values], default=DIFFERENCES)


class PatchSerializer(serializers.ModelSerializer):
    class_id = serializers.IntegerField(source="shape_class_id", allow_null=True, help_text="Empty: no consensus.")

    class Meta:
        model = Patch
        fields = ["geometry", "area_px2", "class_id", "votes"]


class PersonQuerySerializer(serializers.Serializer):
    user = serializers.IntegerField(min_value=0, max_value=MAX_INTEGER, required=False)
