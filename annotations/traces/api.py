"""The endpoint for a person's own trace on a slide."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.traces.models import POWERS
from annotations.traces.tracing import add_view, own_traces
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class SeenAreaSerializer(serializers.Serializer):
    power = serializers.ChoiceField(POWERS, help_text="It was seen at this magnification or a higher one.")
    area = serializers.JSONField(help_text="A GeoJSON Polygon or MultiPolygon, in level-0 pixels.")


class TraceSerializer(serializers.Serializer):
    seen = SeenAreaSerializer(many=True)


class OwnTrace(Endpoint):
    @extend_schema(responses=TraceSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Where you have looked on this slide. Nobody else can read it."""
        traces = own_traces(self.fetch(Slide, pk), self.user)
        return Response(TraceSerializer({"seen": traces}).data)

    @extend_schema(request=SeenAreaSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Add a view to your trace."""
        add_view(slide=self.fetch(Slide, pk), user=self.user, **self.body(SeenAreaSerializer))
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Forget where you have looked on this slide."""
        own_traces(self.fetch(Slide, pk), self.user).delete()
        return Response(status=204)
