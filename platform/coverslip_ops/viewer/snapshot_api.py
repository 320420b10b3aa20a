"""The endpoint that puts a snapshot into the audit trail. The browser makes the picture itself, from tiles."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.audit.events import record_event
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class SnapshotSerializer(serializers.Serializer):
    width = serializers.IntegerField(min_value=1, help_text="Of the picture, in pixels.")
    height = serializers.IntegerField(min_value=1)


class Snapshots(Endpoint):
    @extend_schema(request=SnapshotSerializer, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        """Record that you are saving a picture of this slide."""
        record_event(self.user, "exported snapshot", self.fetch(Slide, pk), **self.body(SnapshotSerializer))
        return Response(status=204)
