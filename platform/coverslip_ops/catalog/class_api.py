"""Endpoints about a project's classes. A change of targets also changes its models' calls."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.classes import add_class, delete_class, update_class
from coverslip.projects.models import Project, ShapeClass
from coverslip.projects.serializers import ClassSerializer
from coverslip.web.api import Endpoint
from coverslip_ops.catalog.corrections import changing_classes
from training.predictions.class_names import refuse_if_found


class Classes(Endpoint):
    @extend_schema(responses=ClassSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        return self.page(self.fetch(Project, pk).classes.all(), ClassSerializer)

    @extend_schema(request=ClassSerializer, responses={201: ClassSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        fields = self.body(ClassSerializer)
        with changing_classes(project):
            shape_class = add_class(project=project, by=self.user, **fields)
        return Response(ClassSerializer(shape_class).data, 201)


class OneClass(Endpoint):
    @extend_schema(request=ClassSerializer, responses=ClassSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        shape_class = self.fetch(ShapeClass, pk, admin=True)
        with self.editing(shape_class, ClassSerializer) as changes, changing_classes(shape_class.project):
            update_class(shape_class=shape_class, by=self.user, **changes)
        return Response(ClassSerializer(shape_class).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        shape_class = self.fetch(ShapeClass, pk, admin=True)
        with changing_classes(shape_class.project):
            refuse_if_found(shape_class)
            delete_class(shape_class=shape_class, by=self.user)
        return Response(status=204)
