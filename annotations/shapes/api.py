"""Endpoints for a slide's shared shapes."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.blind.models import Layer
from annotations.shapes.editing import StaleEdit, save_shape
from annotations.shapes.models import Revision, Shape
from annotations.shapes.serializers import (
    ChangesQuerySerializer,
    ConflictSerializer,
    ShapeEditSerializer,
    ShapeSerializer,
)
from coverslip.audit.events import record_activity
from coverslip.slides.models import Slide
from coverslip.web.api import Endpoint


class ShapeEndpoint(Endpoint):
    def changes_response(self, current: QuerySet[Revision]) -> Response:
        """The shapes that exist or, with the query parameter `after`, all that have changed since."""
        after = self.query(ChangesQuerySerializer).get("after")
        shapes = current.filter(deleted=False) if after is None else current.filter(sequence__gt=after)
        return self.revisions_response(shapes.order_by("sequence"))

    def revisions_response(self, revisions: QuerySet[Revision]) -> Response:
        with_related = revisions.select_related("shape__author", "editor").prefetch_related("batch")
        return self.page(with_related, ShapeSerializer)

    def save_edit(self, slide: Slide, shape_id: UUID, layer: Layer | None = None) -> Response:
        """Store the edit in the request's body. Answers with the new revision, or with 409 and the current one."""
        edit = self.body(ShapeEditSerializer)
        try:
            revision = save_shape(slide=slide, layer=layer, shape_id=shape_id, by=self.user, **edit)
        except StaleEdit as stale:
            conflict = {"detail": str(stale), "current": stale.current}
            return Response(ConflictSerializer(conflict).data, 409)
        return Response(ShapeSerializer(revision).data)


class Shapes(ShapeEndpoint):
    @extend_schema(parameters=[ChangesQuerySerializer], responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The slide's shapes, with its distances and measuring regions, in the order of their last change."""
        slide = self.fetch(Slide, pk)
        record_activity(self.user, "viewed slide", slide)
        return self.changes_response(Revision.objects.with_unapproved().filter(slide=slide))


class OneShape(ShapeEndpoint):
    @extend_schema(request=ShapeEditSerializer, responses={200: ShapeSerializer, 409: ConflictSerializer})
    def put(self, request: Request, pk: int, shape_id: UUID) -> Response:
        """Create, change, delete or restore one shape. To accept or reject a finding, store its geometry here."""
        return self.save_edit(self.fetch(Slide, pk), shape_id)


class ShapeHistory(ShapeEndpoint):
    @extend_schema(responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: UUID) -> Response:
        """Every revision of a shape, newest first."""
        shape = self.fetch(Shape, pk)
        if shape.layer_id:
            raise Http404
        return self.revisions_response(shape.revisions.order_by("-version"))
