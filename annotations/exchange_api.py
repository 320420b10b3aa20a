from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.exporting import FORMATS, start_annotation_export
from annotations.importing import start_annotation_import
from coverslip.api import Endpoint
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.transfer import receiving
from coverslip.projects.models import Project


class AnnotationImportSerializer(serializers.Serializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), allow_empty=False)
    slide = serializers.CharField(required=False, allow_blank=True)
    mapping = serializers.CharField(required=False, allow_blank=True, help_text="FROM=TO,...")
    complete = serializers.BooleanField(required=False)


class AnnotationExportSerializer(serializers.Serializer):
    file_format = serializers.ChoiceField(FORMATS, default="geojson")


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
