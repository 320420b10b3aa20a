"""The endpoint for people's answers about a slide."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.labels.answers import current_labels, label_slide
from annotations.labels.serializers import LabelEditSerializer, LabelSerializer
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class SlideLabel(Endpoint):
    @extend_schema(request=LabelEditSerializer, responses=LabelSerializer(many=True))
    def put(self, request: Request, pk: int) -> Response:
        """Give your own answer about the slide. Returns everybody's."""
        label_slide(slide=self.fetch(Slide, pk), by=self.user, **self.body(LabelEditSerializer))
        return self.get(request, pk)

    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(current_labels(self.fetch(Slide, pk)), LabelSerializer)
