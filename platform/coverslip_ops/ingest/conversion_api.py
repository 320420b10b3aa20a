"""The endpoint that converts an annotation file without importing it."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.import_export.converter import FORMATS, start_conversion
from annotations.import_export.jobs import CONVERT_ANNOTATIONS
from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from training.assist.jobs import CONVERT_WITH_OUTLINES


class ConversionSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    to = serializers.ChoiceField(FORMATS)
    slide = serializers.CharField(required=False, allow_blank=True, help_text="The name of one in the project.")
    image = serializers.CharField(required=False, allow_blank=True, help_text="Its name, in a file about many images.")
    outline = serializers.BooleanField(default=False, help_text="Turn its points and boxes into outlines.")


class AnnotationConversions(Endpoint):
    @extend_schema(request={"multipart/form-data": ConversionSerializer}, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Convert a file without importing it. The job ends with a download."""
        project = self.fetch(Project, pk, admin=True)
        body = self.body(ConversionSerializer)
        file_format = body.pop("to")
        kind = CONVERT_WITH_OUTLINES if body.pop("outline") else CONVERT_ANNOTATIONS
        with saved_uploads([body.pop("file")]) as [path]:
            job = start_conversion(project=project, path=path, file_format=file_format, by=self.user, kind=kind, **body)
        return Response(JobSerializer(job).data, 202)
