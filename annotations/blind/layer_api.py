"""Endpoints for a person's own blind layer. Anybody else gets 404, admins too."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.blind.access import fetch_assignment, fetch_own_layer, own_layers
from annotations.blind.lifecycle import finish_layer
from annotations.blind.serializers import FinishSerializer, LayerSerializer
from annotations.shapes.api import ShapeEndpoint
from annotations.shapes.models import Revision
from annotations.shapes.serializers import (
    ChangesQuerySerializer,
    ConflictSerializer,
    ShapeEditSerializer,
    ShapeSerializer,
)
from coverslip.slides.tiles import PLANE_PARAMETER, WINDOWS_PARAMETER, tile_response
from coverslip.web.api import Endpoint


class Layers(Endpoint):
    @extend_schema(responses=LayerSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Your own layers in the assignment, one for each slide."""
        assignment = fetch_assignment(self.user, pk)
        layers = own_layers(self.user).filter(assigned__assignment=assignment)
        return self.page(layers.select_related("assigned__assignment"), LayerSerializer)


class OneLayer(Endpoint):
    @extend_schema(responses=LayerSerializer)
    def get(self, request: Request, pk: int) -> Response:
        return Response(LayerSerializer(fetch_own_layer(self.user, pk)).data)

    @extend_schema(request=FinishSerializer, responses=LayerSerializer)
    def put(self, request: Request, pk: int) -> Response:
        """Say that everything in the assigned area is outlined, or take that back."""
        layer = fetch_own_layer(self.user, pk)
        finish_layer(layer=layer, **self.body(FinishSerializer))
        return Response(LayerSerializer(layer).data)


class LayerTile(Endpoint):
    @extend_schema(parameters=[PLANE_PARAMETER, WINDOWS_PARAMETER], responses={(200, "image/jpeg"): bytes})
    def get(self, request: Request, pk: int, level: int, column: int, row: int) -> HttpResponse:
        layer = fetch_own_layer(self.user, pk)
        return tile_response(request, layer.assigned.slide, level, column, row)


class LayerShapes(ShapeEndpoint):
    @extend_schema(parameters=[ChangesQuerySerializer], responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        layer = fetch_own_layer(self.user, pk)
        return self.changes_response(Revision.objects.blind(layer))


class LayerShape(ShapeEndpoint):
    @extend_schema(request=ShapeEditSerializer, responses={200: ShapeSerializer, 409: ConflictSerializer})
    def put(self, request: Request, pk: int, blind_id: UUID) -> Response:
        """As for a shared shape, but only of the assigned classes, and only outlines where areas are compared."""
        layer = fetch_own_layer(self.user, pk)
        return self.save_edit(layer.assigned.slide, blind_id, layer)


class LayerHistory(ShapeEndpoint):
    @extend_schema(responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: int, blind_id: UUID) -> Response:
        layer = fetch_own_layer(self.user, pk)
        shape = get_object_or_404(layer.shapes, pk=blind_id)
        return self.revisions_response(shape.revisions.order_by("-version"))
