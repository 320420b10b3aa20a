"""Endpoints of the tool. They store no shape: the viewer does that."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.blind.access import fetch_own_layer
from coverslip.slides.models import Slide
from coverslip.slides.prediction_exposure import record_exposure
from coverslip.web.api import Endpoint
from training.assist.outline.serializers import (
    ClickedOutlineSerializer,
    OutlinePrepareSerializer,
    OutlinePromptSerializer,
    OutlineReadySerializer,
    prompt_of,
)
from training.assist.outline.services import OUTLINE, PREPARE, OutlineQuestion, ViewToPrepare
from training.assist.view import view_of


class OutlineEndpoint(Endpoint):
    def prepare(self, slide: Slide) -> Response:
        view = view_of(slide, self.body(OutlinePrepareSerializer)["view"])
        return Response({"ready": PREPARE.ask(ViewToPrepare(self.user.pk, view))})

    def outline(self, slide: Slide, *, is_blind: bool) -> Response:
        fields = self.body(OutlinePromptSerializer)
        class_id = None if is_blind else fields.get("class_id")
        answer = OUTLINE.ask(OutlineQuestion(view_of(slide, fields["view"]), prompt_of(slide, fields), class_id))
        if answer.model_version:
            record_exposure(self.user, [slide.pk])
        return Response(ClickedOutlineSerializer(answer).data)


class PrepareSlideOutline(OutlineEndpoint):
    @extend_schema(request=OutlinePrepareSerializer, responses=OutlineReadySerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Start preparing a view for clicks. Ask again to learn whether it is ready."""
        return self.prepare(self.fetch(Slide, pk))


class SlideOutline(OutlineEndpoint):
    @extend_schema(request=OutlinePromptSerializer, responses=ClickedOutlineSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """The outline of the object under the clicks, or in the box. It is not stored."""
        return self.outline(self.fetch(Slide, pk), is_blind=False)


class PrepareLayerOutline(OutlineEndpoint):
    @extend_schema(request=OutlinePrepareSerializer, responses=OutlineReadySerializer)
    def post(self, request: Request, pk: int) -> Response:
        """As for a slide."""
        return self.prepare(fetch_own_layer(self.user, pk).assigned.slide)


class LayerOutline(OutlineEndpoint):
    @extend_schema(request=OutlinePromptSerializer, responses=ClickedOutlineSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """As for a slide, but the project's model never has a part in it."""
        return self.outline(fetch_own_layer(self.user, pk).assigned.slide, is_blind=True)
