"""Endpoints about a project's classes. A change of targets also changes its models' calls."""

from django.db import transaction
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.projects.access import lock_project
from coverslip.projects.classes import add_class, delete_class, update_class
from coverslip.projects.models import Project, ShapeClass
from coverslip.projects.serializers import ClassSerializer, ProjectSerializer
from coverslip.web.api import Endpoint
from coverslip.web.edits import StaleEdit
from coverslip.wording import listed
from coverslip_ops.catalog.corrections import changing_classes
from coverslip_ops.catalog.optional_call import ask_for_call, drop_call
from training.predictions.class_names import refuse_if_found


class CallRequestSerializer(serializers.Serializer):
    targets = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**31 - 1),
        allow_empty=False,
        help_text="The ids of the classes that make a slide positive.",
    )
    earlier_labels = serializers.ChoiceField(
        ["keep", "withdraw"], required=False, help_text="Needed if slides were labelled for an earlier call."
    )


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


class Call(Endpoint):
    @extend_schema(request=CallRequestSerializer, responses=ProjectSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Also call each slide positive or negative, in a project of tissue regions or cells."""
        project = self.fetch(Project, pk, admin=True)
        ask_for_call(project=project, by=self.user, **self.body(CallRequestSerializer))
        return Response(ProjectSerializer(project).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Stop calling slides. Their labels are set aside until a call is asked for again."""
        project = self.fetch(Project, pk, admin=True)
        seen = self.seen()
        with transaction.atomic():
            lock_project(project)
            targets = dict(project.classes.filter(is_target=True).values_list("id", "name"))
            if targets and seen.get("targets", list(targets)) != list(targets):
                raise StaleEdit({"targets": list(targets)}, [f"the call is now for {listed(targets.values())}"])
            drop_call(project=project, by=self.user)
        return Response(status=204)
