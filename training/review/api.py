from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.geometry import from_geojson
from coverslip.api import Endpoint
from coverslip.projects.models import Project
from coverslip.slides.crops import Frame
from coverslip.slides.exposure import note_exposure
from training.models import Prediction, Spot
from training.review.answering import Answer, answer_spots
from training.review.taking import take_spots
from training.triage import support_of
from training.worklist import suspects, worklist

MOST = 200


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
        model = Spot
        fields = ["id", "slide", "slide_name", "version", "kind", "reason", "geometry", "proposals", "frame"]

    @extend_schema_field(FrameSerializer)
    def get_frame(self, spot: Spot) -> Any:
        return FrameSerializer(Frame.around(spot.slide, from_geojson(spot.geometry).bounds)).data


class SpotsSerializer(serializers.Serializer):
    spots = SpotSerializer(many=True)


class TakeSerializer(serializers.Serializer):
    count = serializers.IntegerField(default=1, min_value=1, max_value=MOST)
    gallery = serializers.BooleanField(default=False, help_text="Single findings only.")


class SpotAnswerSerializer(serializers.Serializer):
    spots = serializers.ListField(child=serializers.IntegerField(), allow_empty=False, max_length=MOST)
    answer = serializers.ChoiceField(Answer.choices)
    class_id = serializers.IntegerField(required=False, allow_null=True, help_text="What the proposals really are.")
    label = serializers.CharField(required=False)  # type: ignore[assignment]


class SuspectSerializer(serializers.Serializer):
    frame = FrameSerializer()
    score = serializers.FloatField()
    faint = serializers.BooleanField()


class WorkSerializer(serializers.ModelSerializer):
    slide_name = serializers.CharField(source="slide.name")
    case = serializers.IntegerField(source="slide.case_id")
    likely_negative = serializers.BooleanField(help_text="Its whole case is set aside. All others need a look.")
    spots = serializers.SerializerMethodField()

    class Meta:
        model = Prediction
        fields = ["slide", "slide_name", "case", "likely_negative", "call", "reason", "score", "counts", "spots"]

    @extend_schema_field(SuspectSerializer(many=True))
    def get_spots(self, prediction: Prediction) -> Any:
        return SuspectSerializer(suspects(prediction), many=True).data


class TakeSpots(Endpoint):
    @extend_schema(request=TakeSerializer, responses=SpotsSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The next spots of the review queue. They are yours alone for 20 minutes; asking again returns the same."""
        spots = take_spots(project=self.fetch(Project, pk), by=self.user, **self.body(TakeSerializer))
        return Response(SpotsSerializer({"spots": spots}).data)


class AnswerSpots(Endpoint):
    @extend_schema(request=SpotAnswerSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """One answer for spots that you hold. Answering a place also marks it as reviewed."""
        answer_spots(project=self.fetch(Project, pk), by=self.user, **self.body(SpotAnswerSerializer))
        return Response(status=204)


class Worklist(Endpoint):
    @extend_schema(responses=WorkSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Unlabelled slides with the promoted version's call, most suspicious first. Label one to take it off."""
        project = self.fetch(Project, pk)
        response = self.page(worklist(project, self.user, support_of(project).threshold), WorkSerializer)
        note_exposure(self.user, (row["slide"] for row in response.data["results"]))
        return response
