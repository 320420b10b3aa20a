"""What a viewer draws of a prediction: its findings and its probability maps."""

from typing import Any

from django.http import Http404, HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.geometry import from_geojson
from coverslip.api import Endpoint, FiniteFloat
from coverslip.slides.exposure import note_exposure
from coverslip.slides.tiles import picture_response
from training.methods.maps import tile_path
from training.models import Finding, Prediction


class FindingSerializer(serializers.ModelSerializer):
    class_id = serializers.IntegerField(source="shape_class_id")
    point = serializers.SerializerMethodField(help_text="A point inside it.")

    class Meta:
        model = Finding
        fields = ["id", "class_id", "score", "faint", "geometry", "point"]

    @extend_schema_field(serializers.ListField(child=serializers.FloatField()))
    def get_point(self, finding: Finding) -> Any:
        return from_geojson(finding.geometry).representative_point().coords[0]


class BoxQuerySerializer(serializers.Serializer):
    x0 = FiniteFloat(default=-1e9)
    y0 = FiniteFloat(default=-1e9)
    x1 = FiniteFloat(default=1e9)
    y1 = FiniteFloat(default=1e9)


class PredictionEndpoint(Endpoint):
    def prediction(self, pk: int) -> Prediction:
        prediction = self.fetch(Prediction, pk)
        if prediction.slide.hides_predictions:
            raise Http404
        note_exposure(self.user, [prediction.slide_id])
        return prediction


class Findings(PredictionEndpoint):
    @extend_schema(parameters=[BoxQuerySerializer], responses=FindingSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The findings that meet a box of level-0 pixels, most confident first."""
        findings, box = self.prediction(pk).findings, self.query(BoxQuerySerializer)
        within = findings.filter(x0__lte=box["x1"], x1__gte=box["x0"], y0__lte=box["y1"], y1__gte=box["y0"])
        return self.page(within, FindingSerializer)


class MapTile(PredictionEndpoint):
    @extend_schema(responses={(200, "image/png"): bytes, 204: None})
    def get(self, request: Request, pk: int, target: int, level: int, column: int, row: int) -> HttpResponse:
        """512 x 512 probabilities from 0 to 255, each `scale` x 2^level level-0 pixels wide. 204 where all are 0."""
        path = tile_path(self.prediction(pk).folder, target, level, column, row)
        return picture_response(path.read_bytes(), "image/png") if path.exists() else HttpResponse(status=204)
