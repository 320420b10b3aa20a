"""Endpoints that hand out review items and take their answers. The API calls them spots."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.geometry import from_geojson
from coverslip.projects.models import Project
from coverslip.slides.crops import CropSquare
from coverslip.web.api import Endpoint
from training.review.answers import answer_review_items
from training.review.handout import take_review_items
from training.review.models import Answer, ReviewItem

MAX_ITEMS = 200


class FrameSerializer(serializers.Serializer):
    x = serializers.IntegerField()
    y = serializers.IntegerField()
    side = serializers.IntegerField()
    picture = serializers.CharField(help_text="The address of its picture.")
    link = serializers.CharField(help_text="The address of the viewer, showing it.")


class SpotSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text="place, finding or slide")
    slide_name = serializers.CharField(source="slide.name")
    version = serializers.IntegerField(source="version.number")
    frame = serializers.SerializerMethodField()

    class Meta:
        model = ReviewItem
        fields = ["id", "slide", "slide_name", "version", "kind", "reason", "geometry", "proposals", "frame"]

    @extend_schema_field(FrameSerializer)
    def get_frame(self, item: ReviewItem) -> Any:
        frame = CropSquare.around(item.slide, from_geojson(item.geometry).bounds)
        return FrameSerializer(frame).data


class SpotsSerializer(serializers.Serializer):
    spots = SpotSerializer(many=True)


class TakeSerializer(serializers.Serializer):
    count = serializers.IntegerField(default=1, min_value=1, max_value=MAX_ITEMS)
    gallery = serializers.BooleanField(default=False, help_text="Single findings only.")


class SpotAnswerSerializer(serializers.Serializer):
    spots = serializers.ListField(child=serializers.IntegerField(), allow_empty=False, max_length=MAX_ITEMS)
    answer = serializers.ChoiceField(Answer.choices)
    class_id = serializers.IntegerField(required=False, allow_null=True, help_text="What the proposals really are.")
    label = serializers.CharField(required=False)  # type: ignore[assignment]


class TakeReviewItems(Endpoint):
    @extend_schema(request=TakeSerializer, responses=SpotsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The next spots of the review queue. They are yours alone for 20 minutes; asking again returns the same."""
        items = take_review_items(project=self.fetch(Project, pk), by=self.user, **self.body(TakeSerializer))
        return Response(SpotsSerializer({"spots": items}).data)


class AnswerReviewItems(Endpoint):
    @extend_schema(request=SpotAnswerSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """One answer for spots that you hold. Answering a place also marks it as reviewed."""
        answer_review_items(project=self.fetch(Project, pk), by=self.user, **self.body(SpotAnswerSerializer))
        return Response(status=204)
