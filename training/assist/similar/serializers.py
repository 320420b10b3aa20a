"""The requests and answers of the search for similar places."""

from rest_framework import serializers

from annotations.shapes.models import ShapeKind
from training.assist.models import Verdict
from training.assist.view import coordinate_field
from training.review.api import FrameSerializer

USUAL_COUNT = 24
MAX_COUNT = 48


class SimilarExampleSerializer(serializers.Serializer):
    class_id = serializers.IntegerField(min_value=0)
    kind = serializers.ChoiceField(ShapeKind.choices)
    geometry = serializers.JSONField(help_text="Of the example on this slide, as GeoJSON in level-0 pixels.")


class SimilarSearchSerializer(SimilarExampleSerializer):
    count = serializers.IntegerField(min_value=1, max_value=MAX_COUNT, default=USUAL_COUNT)


class SimilarPlaceSerializer(serializers.Serializer):
    slide_id = serializers.IntegerField(min_value=0)
    x = coordinate_field()
    y = coordinate_field()


class SimilarCoverageQuerySerializer(serializers.Serializer):
    level = serializers.IntegerField(min_value=-16, max_value=16, default=-1, help_text="As a search has given it.")


class SimilarCoverageSerializer(serializers.Serializer):
    level = serializers.IntegerField(help_text="Places are compared at 2 to this power micrometres a pixel.")
    slides = serializers.IntegerField(help_text="The training slides that you may see.")
    ready = serializers.IntegerField(help_text="Those of them that are wholly prepared.")
    working = serializers.BooleanField(help_text="More are on the way.")
    note = serializers.CharField(help_text="A sentence about the others, such as the time left.")


class SimilarMatchesSerializer(serializers.Serializer):
    search = serializers.CharField(help_text="Send it with each answer.")
    places = SimilarPlaceSerializer(many=True, help_text="The most similar first.")
    searched = serializers.IntegerField(help_text="How many slides it has searched whole.")
    coverage = SimilarCoverageSerializer()


class SimilarProposalRequestSerializer(SimilarExampleSerializer):
    place = SimilarPlaceSerializer()


class SimilarProposalSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(ShapeKind.choices)
    geometry = serializers.JSONField()
    taken = serializers.BooleanField(help_text="The object has been annotated already.")
    note = serializers.CharField(help_text="Why it is only a point, if it is.")
    slide_name = serializers.CharField()
    frame = FrameSerializer()


class SimilarAnswerSerializer(serializers.Serializer):
    verdict = serializers.ChoiceField(Verdict.choices)
    search = serializers.RegexField(r"\A[0-9a-f]{32}\Z")
    class_id = serializers.IntegerField(min_value=0)
    x = coordinate_field()
    y = coordinate_field()
    kind = serializers.ChoiceField(ShapeKind.choices)
    geometry = serializers.JSONField(help_text="The proposal that you saw. It is stored as it is.")


class StoredSimilarAnswerSerializer(serializers.Serializer):
    verdict = serializers.ChoiceField(Verdict.choices)
    shape_id = serializers.UUIDField(allow_null=True)
