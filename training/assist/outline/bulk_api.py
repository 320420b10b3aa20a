"""Endpoints that turn imported points and boxes into outlines. Those of imports show, discard and undo the result."""

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.import_export.api import AnnotationImportSerializer
from annotations.import_export.models import AnnotationImport
from annotations.shapes.serializers import MAX_INTEGER
from coverslip.jobs.api import JobSerializer
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from training.assist.outline.bulk import confirm_outlining, start_outlining


class NewOutliningSerializer(serializers.Serializer):
    slide = serializers.CharField(required=False, allow_blank=True, max_length=255, help_text="Its name; else all.")
    class_id = serializers.IntegerField(
        required=False, allow_null=True, min_value=0, max_value=MAX_INTEGER, help_text="Only marks of this class."
    )


class Outlinings(Endpoint):
    @extend_schema(request=NewOutliningSerializer, responses={202: AnnotationImportSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Begin an import of outlines, which saves nothing until it is confirmed. Its job gives it a `preview`."""
        project = self.fetch(Project, pk, admin=True)
        batch = start_outlining(project=project, by=self.user, **self.body(NewOutliningSerializer))
        return Response(AnnotationImportSerializer(batch).data, 202)


class ConfirmOutlining(Endpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Outline all the points and boxes that the preview has counted, except those that have changed since."""
        batch = self.fetch(AnnotationImport, pk, admin=True)
        if not batch.is_outlining:
            raise Http404
        return Response(JobSerializer(confirm_outlining(batch=batch, by=self.user)).data, 202)
