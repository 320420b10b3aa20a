"""The API that exports a project as an archive and imports one."""

from pathlib import Path

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.jobs.api import JobSerializer
from coverslip.jobs.files import saved_uploads
from coverslip.projects.models import Project
from coverslip.web.api import Endpoint
from coverslip_ops.archive.exporter import start_project_export
from coverslip_ops.archive.importer import start_project_import


class ArchiveSerializer(serializers.Serializer):
    slides = serializers.BooleanField(required=False, help_text="Also the slides' files.")


class ProjectImportSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    name = serializers.CharField(required=False, allow_blank=True, help_text="In place of the archive's.")
    people = serializers.CharField(
        required=False, allow_blank=True, help_text="THERE=HERE,... for its people who have an account here."
    )


class Archives(Endpoint):
    @extend_schema(request=ArchiveSerializer, responses={202: JobSerializer})
    def post(self, request: Request, pk: int) -> Response:
        project = self.fetch(Project, pk, admin=True)
        job = start_project_export(project=project, by=self.user, **self.body(ArchiveSerializer))
        return Response(JobSerializer(job).data, 202)


class ProjectImports(Endpoint):
    @extend_schema(request={"multipart/form-data": ProjectImportSerializer}, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """The job's result has the new project's `id`."""
        if not self.user.is_superuser:
            raise PermissionDenied("Only a site admin can create projects.")
        body = self.body(ProjectImportSerializer)
        with saved_uploads([body.pop("file")]) as [path]:
            job = start_project_import(path=Path(path), by=self.user, **body)
        return Response(JobSerializer(job).data, 202)
