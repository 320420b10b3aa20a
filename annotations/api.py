from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.exporting import start_annotation_export
from annotations.importing import start_annotation_import
from annotations.labels import current_labels, label_slide
from annotations.models import Revision, Shape
from annotations.serializers import (
    AnnotationExportSerializer,
    AnnotationImportSerializer,
    ChangesQuerySerializer,
    ConflictSerializer,
    LabelEditSerializer,
    LabelSerializer,
    ShapeEditSerializer,
    ShapeSerializer,
)
from annotations.shapes import StaleEdit, save_shape
from coverslip.api import Endpoint
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.models import Project
from coverslip.slides.models import Slide

PEOPLE = ("shape__author", "editor")


class Shapes(Endpoint):
    @extend_schema(parameters=[ChangesQuerySerializer], responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """The slide's shapes, in the order of their last change."""
        slide, after = self.fetch(Slide, pk), self.query(ChangesQuerySerializer).get("after")
        shapes = Revision.objects.live() if after is None else Revision.objects.shared().filter(sequence__gt=after)
        return self.page(shapes.filter(slide=slide).select_related(*PEOPLE).order_by("sequence"), ShapeSerializer)


class OneShape(Endpoint):
    @extend_schema(request=ShapeEditSerializer, responses={200: ShapeSerializer, 409: ConflictSerializer})
    def put(self, request: Request, pk: int, shape_id: UUID) -> Response:
        """Create, change, delete or restore one shape. To accept or reject a finding, store its geometry here."""
        slide = self.fetch(Slide, pk)
        try:
            revision = save_shape(slide=slide, shape_id=shape_id, by=self.user, **self.body(ShapeEditSerializer))
        except StaleEdit as stale:
            conflict = {"detail": "The shape has been changed in the meantime.", "current": stale.current}
            return Response(ConflictSerializer(conflict).data, 409)
        return Response(ShapeSerializer(revision).data)


class History(Endpoint):
    @extend_schema(responses=ShapeSerializer(many=True))
    def get(self, request: Request, pk: UUID) -> Response:
        """Every revision of a shape, newest first."""
        revisions = self.fetch(Shape, pk).revisions.filter(shape__layer=None)
        return self.page(revisions.select_related(*PEOPLE).order_by("-version"), ShapeSerializer)


class SlideLabel(Endpoint):
    @extend_schema(request=LabelEditSerializer, responses=LabelSerializer(many=True))
    def put(self, request: Request, pk: int) -> Response:
        """Give your own answer about the slide. Returns everybody's."""
        label_slide(slide=self.fetch(Slide, pk), by=self.user, **self.body(LabelEditSerializer))
        return self.get(request, pk)

    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(current_labels(self.fetch(Slide, pk)), LabelSerializer)


class AnnotationImports(Endpoint):
    @extend_schema(request={"multipart/form-data": AnnotationImportSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project, body = self.fetch(Project, pk, admin=True), self.body(AnnotationImportSerializer)
        with receiving(body.pop("files")) as paths:
            job = start_annotation_import(project=project, paths=paths, by=self.user, **body)
        return Response(JobSerializer(job).data, 202)


class AnnotationExports(Endpoint):
    @extend_schema(request=AnnotationExportSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        job = start_annotation_export(project=project, by=self.user, **self.body(AnnotationExportSerializer))
        return Response(JobSerializer(job).data, 202)
