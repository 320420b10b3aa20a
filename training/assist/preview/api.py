"""The endpoint of the live preview."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.records import to_json
from coverslip.slides.models import LABELLED_BLIND, Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import Endpoint
from training.assist.preview.services import PREVIEW, Preview, PreviewQuestion
from training.assist.view import ViewSerializer, view_of

HELD_OUT = "There is no preview on this slide, because its case is set aside to judge the model."


class LivePreviewQuestionSerializer(serializers.Serializer):
    view = ViewSerializer()
    known = serializers.CharField(max_length=80, allow_blank=True, required=False, help_text="The last `state`.")


class LivePreviewShapeSerializer(serializers.Serializer):
    class_id = serializers.IntegerField()
    geometry = serializers.JSONField(help_text="A GeoJSON polygon, in level-0 pixels with y down.")


class LivePreviewSerializer(serializers.Serializer):
    state = serializers.CharField(help_text="Stands for all that the preview depends on.")
    unchanged = serializers.BooleanField(help_text="The state is the known one, so keep your shapes and note.")
    pending = serializers.BooleanField(help_text="It is still reading the view or strokes, so ask again at once.")
    sequence = serializers.IntegerField(help_text="The last change of this slide that it has learnt from.")
    note = serializers.CharField(allow_blank=True)
    based_on = serializers.IntegerField(allow_null=True, help_text="The number of the version that it starts from.")
    objects = serializers.BooleanField(help_text="The shapes are cells or other objects that are counted.")
    bounds = serializers.ListField(child=serializers.FloatField(), help_text="x0, y0, x1 and y1 of what it covers.")
    shapes = LivePreviewShapeSerializer(many=True)


class LivePreview(Endpoint):
    @extend_schema(request=LivePreviewQuestionSerializer, responses=LivePreviewSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """What the project's strokes so far would make of a view. It is a draft, and no shape is stored."""
        slide = self.fetch(Slide, pk)
        body = self.body(LivePreviewQuestionSerializer)
        view = view_of(slide, body["view"])
        if slide.case.split in LABELLED_BLIND:
            return Response(to_json(Preview("held-out", view.bounds, slide.edits, note=HELD_OUT)))
        preview = PREVIEW.ask(PreviewQuestion(self.user.pk, view, body.get("known", "")))
        if preview.shapes:
            record_exposure(self.user, [slide.pk])
        return Response(to_json(preview))
